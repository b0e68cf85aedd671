"""The cells where interchange can have no effect, as follows from the tokens alone."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto

from probegrid.tokens.trials import Trial


class Proof(Enum):
    """Why a cell's state cannot move the prediction toward the twin's."""

    SAME_STATE = auto()  # The twin's state there is the item's own.
    NEVER_READ = auto()  # After the last block, only the predicting position is read.


def null_cells(
    trials: Sequence[Trial], regions: Iterable[str], blocks: int
) -> dict[tuple[str, int], Proof]:
    """The cells of the residual stream that have no effect in any trial, each with the reason."""
    proofs = {}
    for region in regions:
        own = [t for t in trials if t.own.positions(region) or t.twin.positions(region)]
        if not own:
            continue
        if all(t.own.read() not in t.own.positions(region) for t in own):
            proofs[region, blocks] = Proof.NEVER_READ
        if all(_same_tokens(t, region) for t in own):
            proofs[region, 0] = Proof.SAME_STATE
            if all(_same_history(t, region) for t in own):
                proofs |= {(region, layer): Proof.SAME_STATE for layer in range(blocks + 1)}
    return proofs


def _same_tokens(trial: Trial, region: str) -> bool:
    """The same tokens at the same positions have the same embeddings."""
    positions, own, twin = trial.own.positions(region), trial.own.context(), trial.twin.context()
    return positions == trial.twin.positions(region) and all(own[p] == twin[p] for p in positions)


def _same_history(trial: Trial, region: str) -> bool:
    """In a causal model, a state depends only on the tokens up to its own."""
    end = max(trial.own.positions(region)) + 1
    return trial.own.mask is None and trial.own.before[:end] == trial.twin.before[:end]
