"""What identifies a model, and the shape that its `config.json` states."""

from dataclasses import dataclass, field
from pathlib import Path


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

    def folder(self) -> Path:
        """The folder that holds the model's files, once they are downloaded."""
        if self.local:
            return Path(self.source)
        from huggingface_hub import constants

        repository = "models--" + self.source.replace("/", "--")
        return Path(constants.HF_HUB_CACHE) / repository / "snapshots" / self.revision


@dataclass(frozen=True)
class ModelCard:
    """A model of the config, under the short name that paths use."""

    name: str
    checkpoint: Checkpoint
    architecture: str  # The class in transformers, such as BertForMaskedLM.
    model_type: str  # Its family, such as bert.
    blocks: int
    width: int
    vocabulary: int

    @property
    def block_parameters(self) -> int:
        """About how many parameters the blocks have, for estimates of time and memory."""
        return 13 * self.blocks * self.width**2

    @property
    def parameters(self) -> int:
        """About how many parameters the whole model has."""
        return self.block_parameters + 2 * self.vocabulary * self.width
