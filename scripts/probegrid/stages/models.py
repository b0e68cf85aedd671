"""The stages that prepare a model, once for all studies, and how later jobs start it."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from probegrid.config.schema import Precision
from probegrid.engines.registry import FAMILIES
from probegrid.jobs.stage import RESULTS, Code, File, Needs, Output, Stage, once
from probegrid.models.card import Checkpoint
from probegrid.models.hub import download
from probegrid.models.memory import Memory, limit_mb
from probegrid.stages.prompts import prompts_of
from probegrid.stages.runs import Run, check_unchanged

if TYPE_CHECKING:
    from probegrid.engines.engine import Engine

_MODEL = RESULTS + "/_models/{model}"
TOKENS_PER_WORD = 1.5
_MOST_ROUNDING = 0.1  # In nats.
# The check of a smaller model takes a second or two, on one core as on two.
_TWO_THREADS_PARAMETERS = 3e8
# The check asks for no more than this, unless the model's other jobs do.
_MOST_CHECK_MB = 16000


@dataclass(frozen=True, kw_only=True)
class FetchModel(Stage, name="fetch_model"):
    """A model's files in the hub's cache, and its tokenizer in a form that loads quickly."""

    model: str
    checkpoint: Checkpoint

    local = True
    tokenizer = Output(_MODEL + "/tokenizer.json")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        return cls(model=run.card.name, checkpoint=run.card.checkpoint, needs=Needs(1, 2000, 1e14))

    def verify(self) -> None:
        check_unchanged(self.checkpoint)

    def run(self) -> None:
        from probegrid.models.pretrained import read_tokenizer

        download(self.checkpoint)
        read_tokenizer(self.checkpoint).save(self.draft(self.tokenizer))


@dataclass(frozen=True, kw_only=True)
class CheckEngine(Stage, name="check_engine"):
    """The choice of engine, checked on a few sentences, and where each of its weights is stored."""

    model: str
    checkpoint: Checkpoint
    tokenizer: File
    family: Code | None
    streamed: bool = field(compare=False)

    choice = Output(_MODEL + "/engine.json")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        card = run.card
        family = FAMILIES.get(card.model_type) if run.config.engine == "tuned" else None
        memory = Memory(card.sizes, limit_mb())  # It reads none of the study's prompts.
        held_mb = memory.job_mb("float32")
        # RWKV runs only on weights that are in memory, and so may an architecture yet to come.
        modest = held_mb <= max(_MOST_CHECK_MB, model_memory_mb(run)) or card.model_type == "rwkv"
        streamed = family is not None or not (memory.holds("float32") and modest)
        asked_mb = _least_mb(run, memory) if streamed else held_mb
        threads = 1 if card.parameters < _TWO_THREADS_PARAMETERS else 2
        return cls(
            model=card.name,
            checkpoint=card.checkpoint,
            tokenizer=FetchModel.plan(run).tokenizer,
            family=Code.of(family) if family else None,
            streamed=streamed,
            needs=Needs(threads, asked_mb, 1e4 * card.parameters),
        )

    def verify(self) -> None:
        check_unchanged(self.checkpoint)

    def run(self) -> None:
        from probegrid.engines.choice import check_engines
        from probegrid.models.pretrained import load_model, map_model
        from probegrid.tokens.tokenizer import Tokenizer

        model = (map_model if self.streamed else load_model)(self.checkpoint)
        tokenizer = Tokenizer.load(self.tokenizer.path)
        family = self.family.load() if self.family else None
        check_engines(model, self.checkpoint, tokenizer, family).save(self.draft(self.choice))


@dataclass(frozen=True)
class EngineSetup:
    """A field for the jobs that run a model. Device, batch size and memory change no result."""

    choice: File | None
    checkpoint: Checkpoint
    precision: Precision
    device: str = field(compare=False)
    batch_size: int | None = field(compare=False)
    memory: Memory = field(compare=False)

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        """The setup of a run's model."""
        checked, config = CheckEngine.plan(run), run.config
        # The check refuses a model that cannot be patched, but behaviour needs no patches.
        unchecked = run.kind.behavioural and not run.study.layers and checked.family is None
        memory = Memory(run.card.sizes, model_memory_mb(run), prompts_of(run))
        settings = config.precision, config.device, config.batch_size, memory
        return cls(None if unchecked else checked.choice, run.card.checkpoint, *settings)

    def needs_transformers(self) -> bool:
        """Whether `start` builds the model with transformers. The check must have run."""
        return not (self.choice and json.loads(self.choice.path.read_bytes())["weight_map"])

    def start(
        self, gradients: bool = False, sample: Sequence[int] = (), general: bool = False
    ) -> "Engine":
        """Loads the engine. It warns if its precision is too low for the tokens of a `sample`."""
        from probegrid.engines.choice import Choice
        from probegrid.engines.rounding import rounding_error

        choice = Choice(self.checkpoint, shortcuts=False)
        if self.choice:
            choice = Choice.load(self.choice.path, self.checkpoint)
        choice = replace(choice, weight_map=None) if general else choice
        engine = choice.start(self.precision, self.device, self.batch_size, gradients, self.memory)
        check_unchanged(self.checkpoint)  # From here on, the engine notices a changed file.
        rounds = sample and self.precision != "float32"
        if rounds and (error := rounding_error(engine, choice, sample)) > _MOST_ROUNDING:
            logging.warning(
                "In bfloat16 the log-probabilities of %s are off by about %.2f, so near contrasts "
                "can come out reversed. Set `precision: float32`.",
                self.checkpoint.source,
                error,
            )
        return engine


def running(run: Run, tokens: float, share: float = 1) -> Needs:
    """The needs of `tokens` through a `share` of the blocks."""
    card = run.card
    flops = 2 * tokens * (share * card.block_parameters + card.width * card.vocabulary / 10)
    weights_mb = memory_of(run).weights_mb(run.config.precision)
    return Needs(1, model_memory_mb(run), flops, runs_model=True, weights_mb=weights_mb)


def memory_of(run: Run) -> Memory:
    """The needs of a run's model, under the memory limit of the whole run."""
    return Memory(run.card.sizes, limit_mb(), prompts_of(run))


def model_memory_mb(run: Run) -> int:
    """The host's memory for one job that runs the model. It exceeds the limit only if it must."""
    memory = memory_of(run)
    if run.config.device.startswith("cuda"):  # Weights only pass through the host; prompts do not.
        return _least_mb(run, Memory(memory.sizes, memory.limit_mb))
    return memory.job_mb(run.config.precision) if _is_mapped(run) else _least_mb(run, memory)


def _least_mb(run: Run, memory: Memory) -> int:
    # An engine's own copy may stand beside weights that are in no file.
    return memory.least_mb + (0 if _is_mapped(run) else 2 * memory.weights_mb("float32"))


def _is_mapped(run: Run) -> bool:
    checkpoint = run.card.checkpoint
    return checkpoint.untrained_seed is None and not checkpoint.trust_remote_code
