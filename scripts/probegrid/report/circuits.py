"""Findings on what lies inside the block: components, heads, paths, circuits and the lens."""

from collections.abc import Iterator, Sequence

from probegrid.config.registry import ATTRIBUTION, LENS, SUFFICIENCY
from probegrid.report.findings import estimate, layer_runs, listing, places
from probegrid.scores.tidy import CIRCUIT, RESIDUAL, Score
from probegrid.verdicts.verdict import ENCODED_UNUSED, NOT_TESTED, USED, YES, Verdict

_EFFECTS = {
    "restored": "the share of a full swap's effect",
    "log_odds": "the change in log odds",
    "surprisal_change": "the change in surprisal",
}
_STRONGEST, _MOST_NAMED = 3, 12


def circuit_findings(scores: Sequence[Score], verdicts: Sequence[Verdict]) -> list[str]:
    """Sentences on all that a run measured besides the residual stream's patches and probes."""
    rows = [s for s in scores if s.subset == "all"]
    return [*_verdicts(verdicts), *_circuits(rows), *_strongest(rows), *_lens(rows)]


def _verdicts(verdicts: Sequence[Verdict]) -> Iterator[str]:
    probed = [v for v in verdicts if v.probe and v.component != RESIDUAL]
    for component in dict.fromkeys(v.component for v in probed):
        shown = [v.encoded == YES for v in probed if v.component == component]
        count = f"{sum(shown):,} of {len(shown):,}"
        yield f"The label is shown to be encoded in {count} {component} cells."
    tested = [v for v in verdicts if v.used != NOT_TESTED and v.component != RESIDUAL]
    for component in dict.fromkeys(v.component for v in tested):
        own = [v for v in tested if v.component == component]
        used = sorted((v for v in own if v.verdict == USED), key=lambda v: -abs(v.effect))
        text = f"Of {len(own):,} {component} cells, {len(used):,} are shown to be used"
        if used and used[0].head:
            more = [f"{len(used) - _MOST_NAMED:,} more"] if used[_MOST_NAMED:] else []
            text += ": " + listing([f"{v.head} at {v.region}" for v in used[:_MOST_NAMED]] + more)
        elif used:
            text += f": {places([v for v in own if v in used])}"
        unused = sum(v.verdict == ENCODED_UNUSED for v in own)
        yield text + (f". In {unused:,} the label is encoded but unused." if unused else ".")


def _circuits(rows: Sequence[Score]) -> Iterator[str]:
    found = {(s.region, s.method, s.metric): s for s in rows if s.component == CIRCUIT}
    for name in dict.fromkeys(name for name, _, _ in found):
        metric = next(m for m in _EFFECTS if (name, "necessity", m) in found)
        ours, chance = (estimate(found[name, f"necessity{end}", metric]) for end in ("", "_random"))
        text = (
            f"Under interchange of the circuit {name}, {_EFFECTS[metric]} is {ours}, against "
            f"{chance} for random circuits of its size."
        )
        if kept := found.get((name, SUFFICIENCY, "retained")):
            text += (
                f" With every other head mean-ablated it retains {estimate(kept)} of the log odds, "
                f"against {estimate(found[name, f'{SUFFICIENCY}_random', 'retained'])}."
            )
        yield text


def _strongest(rows: Sequence[Score]) -> Iterator[str]:
    tables: dict[tuple[str, str], dict[str, list[Score]]] = {}
    for s in rows:
        inside = s.component not in ("", RESIDUAL, CIRCUIT) or s.method == ATTRIBUTION
        if inside and s.metric in _EFFECTS:
            tables.setdefault((s.method, s.component), {}).setdefault(s.metric, []).append(s)
    for (method, component), by_metric in tables.items():
        metric = next(own for own in _EFFECTS if own in by_metric)
        top = sorted(by_metric[metric], key=lambda s: -abs(s.value))
        named = [
            f"{s.head or f'layer {s.layer}'} at {s.region} ({estimate(s)})"
            for s in top[: _STRONGEST if top[0].head else 1]
        ]
        caveat = " That is a first-order estimate, and no verdict." if method == ATTRIBUTION else ""
        yield (
            f"Under {method} on the component {component}, {_EFFECTS[metric]} is furthest from 0 "
            f"for {listing(named)}.{caveat}"
        )


def _lens(rows: Sequence[Score]) -> Iterator[str]:
    if own := [s for s in rows if (s.method, s.metric) == (LENS, "answer_log_odds")]:
        ahead = [s.cell.layer for s in own if s.low > 0]
        where = layer_runs(ahead) if ahead else "no layer"
        yield f"Through the logit lens, the right answer is shown to lead at {where}."
