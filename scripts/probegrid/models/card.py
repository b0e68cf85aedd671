"""What identifies a model, and the shape that its `config.json` states."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from probegrid.errors import UserError
from probegrid.models.folder import has_tokenizer
from probegrid.models.sizes import Sizes
from probegrid.sites import Site


@dataclass(frozen=True)
class Checkpoint:
    """Exact weights. `revision` is a hub commit or, for a folder, a hash of its files."""

    source: str = field(compare=False)  # The same weights give the same results wherever they lie.
    revision: str
    local: bool
    causal: bool
    trust_remote_code: bool = False
    untrained_seed: int | None = None
    # The tokenizer's folder, if it is not the model's. `revision` covers its files.
    tokenizer: str = field(default="", compare=False)
    base: "Checkpoint | None" = None  # The model that this one, a PEFT adapter, is added to.

    def folder(self) -> Path:
        """The folder that holds the model's files, once they are downloaded."""
        if self.local:
            return Path(self.source)
        from huggingface_hub import constants

        repository = "models--" + self.source.replace("/", "--")
        return Path(constants.HF_HUB_CACHE) / repository / "snapshots" / self.revision

    def tokenizer_folder(self) -> Path:
        """The folder of the tokenizer. An adapter that has none takes its base model's."""
        borrows = self.base and not has_tokenizer(self.folder())
        return Path(self.tokenizer or (self.base if self.base and borrows else self).folder())


@dataclass(frozen=True)
class ModelCard:
    """A model of the config, under the short name that paths use."""

    name: str
    checkpoint: Checkpoint
    architecture: str  # The class in transformers, such as BertForMaskedLM.
    model_type: str  # Its family, such as bert; of a multimodal model, its text model's.
    blocks: int
    width: int
    vocabulary: int
    sizes: Sizes
    heads: int = 0  # In each block, if the config states it.

    @property
    def block_parameters(self) -> int:
        """How many of the blocks' parameters a token meets, for estimates of time."""
        return self.sizes.active

    @property
    def parameters(self) -> int:
        """How many parameters the text model has, with all its experts."""
        return self.sizes.total

    def require(self, names: Iterable[str], where: str) -> None:
        """Refuses a head, an MLP or a neuron that the model lacks. `where` names its owner."""
        counts = {"head": self.heads, "mlp": 1, "neuron": self.sizes.mlp_width}
        for site in map(Site.named, names):
            if not (count := counts[site.component]):
                raise UserError(
                    f"{where}: the config.json of {self.name} states no attention heads. "
                    "Remove it, or give that model a study of its own."
                )
            if site.layer > self.blocks or (site.number or 0) >= count:
                kind = site.component.replace("mlp", "MLP")
                first, last = (
                    Site.at(layer, site.component, number if site.unit else None).name
                    for layer, number in ((1, 0), (self.blocks, count - 1))
                )
                raise UserError(
                    f"{where}: {self.name} has no {kind} {site.name}. Its {kind}s run from "
                    f"{first} to {last}."
                )

    @property
    def has_custom_attention(self) -> bool:
        """Whether the family's code takes no attention function, as read without importing it."""
        name, library = self.model_type.replace("-", "_"), find_spec("transformers")
        if self.checkpoint.trust_remote_code or not (library and library.origin):
            return False
        path = Path(library.origin).parent / "models" / name / f"modeling_{name}.py"
        # A family that wraps an AutoModel may have any attention.
        signs = b"ALL_ATTENTION_FUNCTIONS", b"AutoModel."
        return path.is_file() and not any(sign in path.read_bytes() for sign in signs)
