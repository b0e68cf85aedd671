"""Findings on what lies inside the block: components, heads, paths, circuits and the lens."""

from collections.abc import Iterator, Sequence

from probegrid.config.registry import ATTRIBUTION, LENS, SUFFICIENCY
from probegrid.figures.style import method_name
from probegrid.report.findings import Subject, change, estimate, layer_runs, listing, places, where
from probegrid.scores.tidy import CIRCUIT, RESIDUAL, Score
from probegrid.verdicts.verdict import ENCODED_UNUSED, NOT_TESTED, UNDECIDED, USED, YES, Verdict

_EFFECTS = {
    "restored": "the share of a full swap's effect",
    "log_odds": "the change in log odds",
    "surprisal_change": "the change in surprisal",
}
_UNITS = {
    "restored": "as a share of a full swap's effect",
    "log_odds": "in log odds",
    "surprisal_change": "in bits",
}
_STRONGEST, _MOST_NAMED = 3, 12


def circuit_findings(
    about: Subject, scores: Sequence[Score], verdicts: Sequence[Verdict]
) -> list[str]:
    """Sentences on the effects that a run measured besides those of the residual stream.

    The first is the run's headline, so components and circuits come by the size of their effect.
    """
    rows = [s for s in scores if s.subset == "all"]
    found = [*_use(about, verdicts), *_circuits(about, rows), *_strongest(about, rows)]
    return [*found, *_lens(about, rows)]


def component_encoding(about: Subject, verdicts: Sequence[Verdict]) -> Iterator[str]:
    """A sentence for each probed component of the block, on how many of its cells encode."""
    probed = [v for v in verdicts if v.probe and v.component != RESIDUAL]
    for component in dict.fromkeys(v.component for v in probed):
        shown = [v.encoded == YES for v in probed if v.component == component]
        count = f"{sum(shown):,} of {len(shown):,} {_cells(component)}"
        yield f"{about.model} is shown to encode {about.probed} in {count}."


def _cells(component: str) -> str:
    return f"{component.replace('mlp', 'MLP')} cells"


def _use(about: Subject, verdicts: Sequence[Verdict]) -> Iterator[str]:
    tested = [v for v in verdicts if v.used != NOT_TESTED and v.component != RESIDUAL]
    ranked = sorted((v for v in tested if v.verdict == USED), key=lambda v: -abs(v.effect))
    for component in dict.fromkeys(v.component for v in [*ranked, *tested]):
        own = [v for v in tested if v.component == component]
        used = [v for v in ranked if v.component == component]
        use = f"{about.labels} to predict {about.target}"
        text = f"{about.model} uses {use} in {len(used):,} of {len(own):,} {_cells(component)}"
        if not used:
            cells = f"{len(own):,} {_cells(component)} of {about.model}"
            text = f"Edited alone, none of the {cells} is shown to use {use}"
        if used and used[0].head:
            more = [f"{len(used) - _MOST_NAMED:,} more"] if used[_MOST_NAMED:] else []
            text += ": " + listing([f"{v.head} at {v.region}" for v in used[:_MOST_NAMED]] + more)
        elif used:
            text += f": {places([v for v in own if v.verdict == USED])}"
        for v in used[:1]:
            text += f". The effect is largest {where(v)}, where interchange changes {change(v)}"
        if unused := sum(v.verdict == ENCODED_UNUSED for v in own):
            text += f". In {unused:,} it is encoded but unused"
        if undecided := sum(v.used == UNDECIDED for v in own):
            text += f". In {undecided:,} its use is undecided"
        yield text + "."


def _circuits(about: Subject, rows: Sequence[Score]) -> Iterator[str]:
    found = {(s.region, s.method, s.metric): s for s in rows if s.component == CIRCUIT}
    necessities = [
        next(found[name, "necessity", m] for m in _EFFECTS if (name, "necessity", m) in found)
        for name in dict.fromkeys(name for name, _, _ in found)
    ]
    for necessity in sorted(necessities, key=lambda s: -abs(s.value)):
        name, metric = necessity.region, necessity.metric
        ours, chance = (estimate(found[name, f"necessity{end}", metric]) for end in ("", "_random"))
        text = (
            f"Under interchange of the circuit {name} in {about.model}, {_EFFECTS[metric]} at "
            f"{about.target} is {ours}, against {chance} for random circuits of its size."
        )
        if kept := found.get((name, SUFFICIENCY, "retained")):
            text += (
                f" With all other heads mean-ablated it retains {estimate(kept)} of the log odds, "
                f"against {estimate(found[name, f'{SUFFICIENCY}_random', 'retained'])}."
            )
        yield text


def _strongest(about: Subject, rows: Sequence[Score]) -> Iterator[str]:
    tables: dict[tuple[str, str], dict[str, list[Score]]] = {}
    for s in rows:
        inside = s.component not in ("", RESIDUAL, CIRCUIT) or s.method == ATTRIBUTION
        if inside and s.metric in _EFFECTS:
            tables.setdefault((s.method, s.component), {}).setdefault(s.metric, []).append(s)
    for (method, component), by_metric in tables.items():
        metric = next(own for own in _EFFECTS if own in by_metric)
        top = sorted(by_metric[metric], key=lambda s: -abs(s.value))
        top = [s for s in top if s.value] or top[:1]
        named = [f"{estimate(s)} {where(s)}" for s in top[: _STRONGEST if top[0].head else 1]]
        caveat = " That is a first-order estimate, and no verdict." if method == ATTRIBUTION else ""
        yield (
            f"Among the {_cells(component)} of {about.model}, the largest "
            f"effect{'s' * bool(named[1:])} of {method_name(method)} on {about.target}, "
            f"{_UNITS[metric]}, {'are' if named[1:] else 'is'} {listing(named)}.{caveat}"
        )


def _lens(about: Subject, rows: Sequence[Score]) -> Iterator[str]:
    if own := [s for s in rows if (s.method, s.metric) == (LENS, "answer_log_odds")]:
        ahead = [s.cell.layer for s in own if s.low > 0]
        layers = layer_runs(ahead) if ahead else "no layer"
        yield (
            f"Through the logit lens, {about.model} is shown to favour the right answer at "
            f"{about.target} in {layers}."
        )
