"""What the best neurons or features do: their values by label, and the tokens that they promote."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from probegrid.discovery.banks import Bank, Banks
from probegrid.engines.copies import Copies, Rewrite
from probegrid.engines.engine import Engine
from probegrid.interventions.roles import roles
from probegrid.sites import MLP_SIDES, Site
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import Prompt, Trial

COLUMNS = ("unit", "region", "label", "value", "promotes", "suppresses")
_SENTENCES, _TOKENS = 120, 4
# A unit's direction is added to the last state at this share of that state's length.
_NUDGE = 0.1
# The component through which a site reaches the stream.
_WRITES = {"neuron": "mlp", "head": "attention"}


@torch.no_grad()
def portraits(
    space: Banks,
    units: Sequence[int],
    region_of: Mapping[str, str],
    trials: Sequence[Trial],
    labels: Sequence[str],
    tokenizer: Tokenizer,
) -> Iterator[tuple[object, ...]]:
    """Yields a row for each unit and sentence, with its mean value in the region where it acts."""
    engine, located = space.engine, [space.locate(unit) for unit in units]
    sides = {side.context(): side for trial in trials for side in (trial.own, trial.twin)}
    by_length = defaultdict(list)
    for ids, side in list(sides.items())[:_SENTENCES]:
        by_length[len(ids)].append(side)
    banks = {bank.site: bank for bank, _ in located}
    found: dict[str, list[tuple[str, float]]] = defaultdict(list)

    def work(some: Sequence[Prompt]) -> None:
        values = engine.values(engine.indices([side.context() for side in some]), [*banks])
        for row, side in enumerate(some):
            codes = {site: bank.encode(values[site][row]) for site, bank in banks.items()}
            for bank, number in located:
                name = bank.names[number]
                if tokens := _tokens_of(side, region_of[name]):
                    found[name].append(
                        (labels[side.label], float(codes[bank.site][tokens, number].mean()))
                    )

    for length, group in by_length.items():
        list(engine.batches([length] * len(group), lambda span, group=group: work(group[span])))  # type: ignore[misc]
    for bank, number in located:
        name, change = bank.names[number], _logit_change(engine, bank, number, trials[0].own)
        change = change[: tokenizer.size]
        ends = [
            " ".join(repr(tokenizer.decode([token])) for token in x.topk(_TOKENS).indices.tolist())
            for x in (change, -change)
        ]
        yield from ((name, region_of[name], label, value, *ends) for label, value in found[name])


def _tokens_of(side: Prompt, region: str) -> list[int]:
    each = roles(side)
    inside = [at for at, role in enumerate(each) if role == (region, 0)]
    return (
        inside
        if inside or region in side.regions
        else [at for at, (_, off) in enumerate(each) if off]
    )


def _logit_change(engine: Engine, bank: Bank, number: int, side: Prompt) -> Tensor:
    """The logit lens [vocabulary] of what more of a unit writes, in one sentence."""
    ids, read, site = engine.indices([side.context()]), engine.indices([side.read()]), bank.site
    last, written = (
        Site.at(engine.blocks),
        Site.at(site.layer, _WRITES.get(site.component, site.component)),
    )
    values = engine.values(ids, {site, written, last, Site.at(site.start)})
    before = values[site][0, read]
    codes = bank.encode(before)
    more = bank.moved(
        before, codes, codes + (torch.arange(codes.shape[1], device=ids.device) == number)
    )
    copies = Copies(
        site.start, ids, values[Site.at(site.start)], read, read * 0, [Rewrite(site, read, more)]
    )
    if written != site:
        more = engine.observe(copies, [written])[written][0, read]
    direction = (more - values[written][0, read])[0]
    direction = direction.chunk(3)[2] if site.component == MLP_SIDES else direction
    scale = _NUDGE * values[last][0, read].norm() / direction.norm().clamp(min=1e-12)
    nudged, plain = (
        engine.resume(replace(copies, layer=last.layer, clean=state, rewrites=()))[0]
        for state in (values[last] + scale * direction, values[last])
    )
    return nudged - plain
