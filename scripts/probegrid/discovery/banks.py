"""Units that lie at sites, as the units of a search: nodes, neurons and features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from probegrid.discovery.spaces import Means, Regions, Scores, Space
from probegrid.engines.copies import Rewrite
from probegrid.engines.engine import Engine
from probegrid.engines.gradients import Forward, site_slopes
from probegrid.engines.passes import Pass
from probegrid.engines.treatments import Activations, Patch, Treatment, own_twin
from probegrid.graph import INPUT
from probegrid.interventions.roles import means_by_role
from probegrid.sites import Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.leads import lead_length
from probegrid.tokens.trials import Trial


@dataclass(frozen=True)
class Bank:
    """The units of one site. Its values are their codes, each unit's as many, side by side."""

    site: Site
    names: list[str]

    def encode(self, values: Tensor) -> Tensor:
        """Returns the codes [token, code] of the site's values."""
        return values

    def moved(self, values: Tensor, codes: Tensor, new: Tensor) -> Tensor:
        """Returns the `values` with `new` in place of their `codes`, encoded last."""
        return new

    def slopes(self, codes: Tensor, slopes: Tensor) -> Tensor:
        """Returns the gradient at the last encoded `codes`, given that at the site."""
        return slopes


def nodes(engine: Engine) -> list[Bank]:
    """Returns the input, and each block's heads and MLP."""
    banks = [Bank(Site.at(0), [INPUT])]
    for layer in range(1, engine.blocks + 1):
        heads, mlp = (
            [Site.at(layer, "head", n).name for n in range(engine.heads)],
            Site.at(layer, "mlp"),
        )
        banks += [Bank(Site.at(layer, "head"), heads), Bank(mlp, [mlp.name])]
    return banks


@torch.no_grad()
def neurons(engine: Engine, trial: Trial) -> list[Bank]:
    """Returns each MLP's neurons."""
    sites = [Site.at(layer, "neuron") for layer in range(1, engine.blocks + 1)]
    values = engine.values(engine.indices([trial.own.context()[:4]]), sites)
    return [
        Bank(site, [Site.at(site.layer, "neuron", n).name for n in range(values[site].shape[-1])])
        for site in sites
    ]


class Banks(Space):
    """Either engine has them. A unit is its own sender."""

    def __init__(self, engine: Engine, key: AnswerKey, component: str, banks: list[Bank]) -> None:
        super().__init__(engine, key)
        engine.require(bank.site for bank in banks)
        self.component, self.banks = component, banks
        self.senders = [name for bank in banks for name in bank.names]
        self._starts = np.array([*accumulate((len(bank.names) for bank in banks), initial=0)])

    @cached_property
    def names(self) -> Sequence[tuple[str, str]]:
        return [(name, "") for name in self.senders]

    def locate(self, unit: int) -> tuple[Bank, int]:
        """Returns a unit's bank, and its number there."""
        index = int(np.searchsorted(self._starts, unit, "right")) - 1
        return self.banks[index], unit - int(self._starts[index])

    def layer_of(self, unit: int) -> int:
        return self.locate(unit)[0].site.layer

    def share_computed(self, trials: Sequence[Trial]) -> float:
        sentences = [side.context() for trial in trials for side in (trial.own, trial.twin)]
        longest, takes_leads = max(map(len, sentences)), self.engine.takes_leads
        return 1 - takes_leads * lead_length(sentences, longest - 1) / longest

    def forward(self, steps: int, regions: Regions) -> Forward[Scores]:
        engine, sites = self.engine, [bank.site for bank in self.banks]
        swaps = {site: Patch(site, _twin, contrastive=True) for site in [Site.at(0), *sites]}
        needed = engine.needs([tuple(swaps.values())])
        left = torch.arange(steps - 1, -1, -1, device=engine.device)[:, None, None] / steps

        def run(passes: Sequence[Pass]) -> tuple[Tensor, Callable[[Tensor], Scores]]:
            batch = engine.batch(passes, needed, first=min(engine.reaches(passes, swaps.values())))
            inputs, (sentences, length) = batch.rewrite(swaps[Site.at(0)]), batch.ids.shape
            change = batch.change(inputs)
            differs = (change != 0).any(1)
            changed = torch.zeros_like(batch.ids, dtype=torch.bool)
            changed.view(-1)[inputs.places[differs]] = True
            if not all(
                len(p.ids) == len(p.context_of(p.trial.twin)) + len(p.filled) * engine.causal
                for p in passes
            ):
                changed[:] = True  # Such twins may differ only in tokens that do not meet.
            copies = torch.arange(steps, device=engine.device)[:, None] * changed.numel()
            places = (inputs.places[differs] + copies).flatten()
            start = Rewrite(Site.at(0), places, (left * change[differs]).flatten(0, 1), torch.add)
            logits, slopes_at = site_slopes(engine, batch, sites, changed, [start], steps)

            @torch.no_grad()
            def finish(total: Tensor) -> Scores:
                slopes, in_region = slopes_at(total), regions(passes)[:, -length:].flatten(0, 1)
                by_pass, by_region = [], []
                for bank in self.banks:
                    swap = batch.rewrite(swaps[bank.site])
                    twin, codes = bank.encode(swap.given.twin), bank.encode(swap.given.values)
                    each = (twin - codes) * bank.slopes(codes, slopes[bank.site][swap.places])
                    each = each.unflatten(1, (len(bank.names), -1)).sum(-1)
                    blank = each.new_zeros(sentences, len(bank.names))
                    by_pass.append(blank.index_add_(0, swap.places // length, each))
                    by_region.append(in_region[swap.places].T @ each)
                return Scores(torch.cat(by_pass, 1), torch.cat(by_region, 1))

            return logits, finish

        return run

    def means(self, trials: Sequence[Trial], scored: Sequence[Trial]) -> Means:
        at = {bank.site: bank for bank in self.banks}
        return means_by_role(self.engine, trials, scored, [*at], lambda s, x: at[s].encode(x))

    @torch.no_grad()
    def outcomes(
        self, trials: Sequence[Trial], circuits: Sequence[np.ndarray], means: Means | None = None
    ) -> Tensor:
        treatments = [(), *(self._treatment(circuit, means) for circuit in circuits)]
        found, holds = self.engine.treated(trials, self.key, treatments)
        return found[1:].where(holds[1:, :, None], found[0])

    def _treatment(self, circuit: np.ndarray, means: Means | None) -> Treatment:
        parts = zip(self.banks, np.split(~circuit, self._starts[1:-1]), strict=True)
        return tuple(
            Patch(
                bank.site,
                partial(_ablate, bank, self.engine.indices(outside) > 0, means),
                None if means else own_twin,
                contrastive=not means,
            )
            for bank, outside in parts
            if outside.any()
        )


def _twin(site: Activations) -> Tensor:
    return site.twin


def _ablate(bank: Bank, outside: Tensor, means: Means | None, site: Activations) -> Tensor:
    if not len(site.values):
        return site.values
    given = means[0][bank.site][means[1].at(site)] if means else bank.encode(site.twin)
    codes = bank.encode(site.values)
    chosen = outside.repeat_interleave(codes.shape[1] // len(outside))
    return bank.moved(site.values, codes, given.where(chosen, codes))
