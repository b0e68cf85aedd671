"""The threads, memory and time that a job asks for, from the sizes of its model and data."""

from dataclasses import dataclass
from math import ceil

from probegrid.models.card import ModelCard

# A slow core's rate, so that estimates of time err on the long side.
FLOPS_PER_THREAD = 3e10
# On a cluster these also hold the two Snakemake processes that start a job.
_TORCH_MB, _NUMPY_MB = 1600, 800
_START_MINUTES = 5


@dataclass(frozen=True)
class Needs:
    """`threads` is the most that the job can use well, and `flops` a rough count of its work."""

    threads: int = 1
    memory_mb: int = 1000
    flops: float = 0
    runs_model: bool = False

    def threads_of(self, cores: int) -> int:
        """A model takes every core, so a submission runs one at a time and needs one GPU."""
        return cores if self.runs_model else min(self.threads, cores)

    def minutes(self, threads: int) -> int:
        return _START_MINUTES + ceil(self.flops / (FLOPS_PER_THREAD * threads) / 60)


SMALL = Needs()


def loading(card: ModelCard) -> Needs:
    """The model and the tuned engine's copy of it are in memory together."""
    return Needs(2, _TORCH_MB + 3 * 4 * card.parameters // 2**20, 1e4 * card.parameters)


def reading(rows: int, bytes_each: int = 2000) -> Needs:
    """For jobs that hold a Python object for each of some rows."""
    return Needs(1, SMALL.memory_mb + rows * bytes_each // 2**20, 1e7 * rows)


def running(card: ModelCard, tokens: float, share: float = 1) -> Needs:
    """For `tokens` through a `share` of the blocks. The general engine loads them all."""
    flops = 2 * tokens * (share * card.block_parameters + card.width * card.vocabulary / 10)
    memory = _TORCH_MB + 2 * 4 * card.parameters // 2**20
    return Needs(memory_mb=memory, flops=flops, runs_model=True)


def probing(examples: int, width: int, outputs: int, passes: int) -> Needs:
    """For `passes` over examples of that width, held twice, with so many units or labels."""
    memory = _NUMPY_MB + examples * (2 * 4 * width + 4 * 4 * outputs + 1000) // 2**20
    return Needs(1, memory, 4.0 * passes * examples * width * max(outputs, 16))
