"""The tokens that no patch can reach, of which a causal model needs only the keys and values."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import torch

from probegrid.engines.attention import Past
from probegrid.engines.passes import Pass
from probegrid.engines.treatments import Patch
from probegrid.sites import SCORE
from probegrid.tokens.leads import SHORTEST, common_length


@dataclass(frozen=True)
class Lead:
    """Some first tokens. `compute` gives the past of a block, and perhaps those of others too."""

    ids: tuple[int, ...]
    compute: Callable[[int], dict[int, Past]]
    _known: dict[int, Past] = field(default_factory=dict)

    def past(self, block: int) -> Past:
        """Returns a block's keys and values, which are computed when first asked for."""
        if block not in self._known:
            found = self.compute(block)
            with torch.inference_mode(False):  # A later pass may take gradients.
                self._known.update({n: Past(k.clone(), v.clone()) for n, (k, v) in found.items()})
        return Past(*(x[:, :, : len(self.ids)] for x in self._known[block]))

    def cut(self, length: int) -> "Lead":
        """Returns the lead of its first tokens, which shares what has been computed."""
        return replace(self, ids=self.ids[:length])


def reaches(passes: Sequence[Pass], patches: Iterable[Patch]) -> list[int]:
    """Returns the first position in each causal pass that is read, or that a patch can change."""
    kinds = {kind_of(patch): patch for patch in patches}.values()
    if any(patch.site.component in ("pattern", SCORE) for patch in kinds):
        return [0] * len(passes)  # Their values have a column for every token.
    return [_reach(p, kinds) if len(p.trial.own.before) > SHORTEST else 0 for p in passes]


def kind_of(patch: Patch) -> tuple[object, ...]:
    """Returns all of a patch that its reach depends on."""
    site = patch.site
    return site.region, patch.donor, patch.contrastive, site.component in ("pattern", SCORE)


def _reach(p: Pass, patches: Iterable[Patch]) -> int:
    first, ids = p.trial.own.read(), p.ids
    for patch in patches:
        other = p.context_of(patch.donor(p.trial)) if patch.donor else ids
        same = common_length([ids, other]) if patch.contrastive else 0
        met = zip(*patch.aligned(p.trial, p.slots), strict=True)
        changed = (min(here, there) for here, there in met if not here == there < same)
        first = min(first, len(other) - 1, *changed)
    return first
