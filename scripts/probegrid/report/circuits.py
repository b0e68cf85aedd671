"""Findings on what lies inside the block: components, heads and paths."""

from collections.abc import Iterator, Sequence

from probegrid.report.findings import (
    Subject,
    change,
    estimate,
    on_words,
    places,
    where,
)
from probegrid.sites import RESIDUAL
from probegrid.text import listing
from probegrid.tokens.items import Cue
from probegrid.verdicts.claims import Claim
from probegrid.verdicts.verdict import ENCODED_UNUSED, NOT_TESTED, UNDECIDED, USED, YES, Verdict

_UNITS = {
    "restored": "as a share of a full swap's effect",
    "log_odds": "in log odds",
    "surprisal_change": "in bits",
}
_STRONGEST, _MOST_NAMED = 3, 12


def component_encoding(
    about: Subject, verdicts: Sequence[Verdict], cue: Cue | None
) -> Iterator[str]:
    """A sentence for each probed component of the block, on how many of its cells encode."""
    probed = [v for v in verdicts if v.probe and v.component != RESIDUAL]
    for component in dict.fromkeys(v.component for v in probed):
        shown = [v.encoded == YES for v in probed if v.component == component]
        count = f"{sum(shown):,} of {len(shown):,} {_cells(component)}"
        yield f"{about.model} is shown to encode {about.probed} in {count}.{on_words(cue)}"


def _cells(component: str) -> str:
    return f"{component.replace('mlp', 'MLP')} cells"


def component_use(about: Subject, verdicts: Sequence[Verdict]) -> Iterator[str]:
    """A sentence on each component of the block, the one with the largest use first."""
    tested = [v for v in verdicts if v.used != NOT_TESTED and v.component != RESIDUAL]
    ranked = sorted((v for v in tested if v.verdict == USED), key=lambda v: -abs(v.effect))
    for component in dict.fromkeys(v.component for v in [*ranked, *tested]):
        of_component = [v for v in tested if v.component == component]
        used = [v for v in ranked if v.component == component]
        use = f"{about.labels} to predict {about.target}"
        counted = f"{len(of_component):,} {_cells(component)}"
        text = f"{about.model} uses {use} in {len(used):,} of {counted}"
        if not used:
            cells = f"{counted} of {about.model}"
            text = f"Edited alone, none of the {cells} is shown to use {use}"
        if used and used[0].head:
            more = [f"{len(used) - _MOST_NAMED:,} more"] if used[_MOST_NAMED:] else []
            text += ": " + listing([f"{v.head} at {v.region}" for v in used[:_MOST_NAMED]] + more)
        elif used:
            text += f": {places([v for v in of_component if v.verdict == USED])}"
        for v in used[:1]:
            text += f". The effect is largest {where(v)}, where interchange changes {change(v)}"
        if unused := sum(v.verdict == ENCODED_UNUSED for v in of_component):
            text += f". In {unused:,} it is encoded but unused"
        if undecided := sum(v.used == UNDECIDED for v in of_component):
            text += f". In {undecided:,} its use is undecided"
        yield text + "."


def strongest_cells(about: Subject, claims: Sequence[Claim]) -> Iterator[str]:
    """A sentence for each method and component, on the cells that are shown to have an effect."""
    tables: dict[tuple[str, str], list[Claim]] = {}
    for c in (c for c in claims if c.metric in _UNITS and c.subset == "all"):
        tables.setdefault((c.method, c.component), []).append(c)
    for (method, component), rows in tables.items():
        ranked = sorted(rows, key=lambda c: (c.shown == UNDECIDED, -abs(c.value)))
        shown = [c for c in ranked if c.shown != UNDECIDED]
        top = shown[: _STRONGEST if ranked[0].head else 1] or ranked[:1]
        count = f"{len(shown):,} {'are' if shown[1:] else 'is'}" if shown else "none is"
        cells = _cells(component) if rows[1:] else _cells(component).removesuffix("s")
        text = (
            f"Of {len(rows):,} {cells} of {about.model}, {count} shown to have an "
            f"effect on {about.target} under {about.title(method)}. The largest"
            f"{' of those' * bool(shown)}, {_UNITS[rows[0].metric]}, {'are' if top[1:] else 'is'} "
            f"{listing([f'{estimate(c)} {where(c)}' for c in top])}."
        )
        yield text + about.caveat(method)
