"""The report's tables as text, for the page and for LaTeX."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.figures.style import EFFECT_LABELS, METRIC_LABELS
from probegrid.report.behaviour import by_suite
from probegrid.report.findings import Subject, estimate
from probegrid.scores.tidy import Score
from probegrid.sites import RESIDUAL
from probegrid.verdicts.claims import Claim
from probegrid.verdicts.effects import SHARE
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import NO, NOT_TESTED, UNDECIDED, USED, YES, Verdict

NOTHING = "–"
USES = {YES: "used", NO: "unused", UNDECIDED: "undecided", NOT_TESTED: "not tested"}
_UNITS, _METHODS = 24, 3


class Table(NamedTuple):
    """The first of its `rows` is the header. The first `labels` columns hold words."""

    title: str
    note: str
    labels: int
    rows: list[list[str]]


def used_cells(verdicts: Sequence[Verdict]) -> Iterator[Table]:
    """The cells that are shown to be used, with their effects, if there are any."""
    if used := [v for v in verdicts if v.verdict == USED and not v.head]:
        rows = [["Region", "Component", "Layer", EFFECT_LABELS[used[0].effect_metric], "Units"]]
        for v in used:
            rows += [
                [
                    v.region,
                    v.component,
                    str(v.layer),
                    estimate(v.effect_estimate),
                    f"{v.effect_n:,}",
                ]
            ]
        if plain := all(v.component == RESIDUAL for v in used):
            rows = [[region, *rest] for region, _, *rest in rows]
        note = "The effects of interchange. Their 95% intervals hold for all cells at once."
        note += " A unit is a distinct pair, or a group of split_by."
        yield Table("The used cells", note, 1 if plain else 2, rows)


def units(about: Subject, verdicts: Sequence[Verdict], claims: Sequence[Claim]) -> Iterator[Table]:
    """The heads or neurons that are used or have the largest effects, with the verdict on each."""
    judged = {v.cell: v for v in verdicts if v.head and v.used != NOT_TESTED}
    found = {(c.method, c.cell): c for c in claims if c.head and c.region and c.subset == "all"}
    sizes = {
        cell: abs(c.value) for (_, cell), c in sorted(found.items(), key=lambda e: abs(e[1].value))
    }
    sizes |= {cell: abs(v.effect) + 1e9 * (v.used == YES) for cell, v in judged.items()}
    count = max(_UNITS, sum(v.used == YES for v in judged.values()))
    cells = sorted(sizes, key=sizes.__getitem__, reverse=True)[:count]
    methods = [*dict.fromkeys(m for m, cell in found if cell in cells)][:_METHODS]
    rows = [["Unit", "Region", "Use", *["Interchange"] * bool(judged), *map(about.title, methods)]]
    for cell in cells:
        v = judged.get(cell)
        name = f"{cell.unit} ({cell.component})".removesuffix(" (head)").removesuffix(" (neuron)")
        row = [name, cell.region, USES[v.used if v else NOT_TESTED]]
        row += [estimate(v.effect_estimate) if v else NOTHING] * bool(judged)
        rows.append(
            row + [estimate(found[m, cell]) if (m, cell) in found else NOTHING for m in methods]
        )
    note = "Only interchange gives a verdict on use."
    for v in list(judged.values())[:1]:
        note += f" Its column has the {EFFECT_LABELS[v.effect_metric].lower()}."
    for c in list(found.values())[:1]:
        note += f" {'Other methods' if judged else 'The numbers'} give the "
        note += f"{METRIC_LABELS[c.metric].lower()}."
    if left := len(sizes) - len(cells):
        note += f" The other {left:,} have smaller effects, and are in the maps."
    if cells:
        kinds = "neurons" if all(cell.component == "neuron" for cell in cells) else "heads"
        yield Table(f"The {kinds}", note, 3, rows)


def predictiveness(rows: Sequence[Association]) -> Iterator[Table]:
    """Each probe metric's two statistics, if there are any."""
    found = {(a.question, a.statistic): estimate(a) for a in rows}
    lines = [["Probe", "Metric", "Cells", "Rank correlation", "AUC"]]
    for (probe, metric, cells), n in {a.question: a.n for a in rows}.items():
        both = [
            found.get(((probe, metric, cells), statistic), NOTHING)
            for statistic in ("spearman", "auc")
        ]
        lines.append([probe, metric, f"{n} {cells.replace('all', 'tested')}", *both])
    note = (
        "Chance is 0 for the rank correlation with the effect, and 0.5 for the AUC for being used. "
        "A shorter codelength counts as a higher score."
    )
    if rows:
        yield Table("How well probe metrics predict use", note, 3, lines)


def shares(about: Subject, recovered: Sequence[Score]) -> Iterator[Table]:
    """Each method's share of interchange's effect by region, if any cell is used."""
    found = {(s.region, s.method): s for s in recovered if s.metric == SHARE and s.layer is None}
    methods = list(dict.fromkeys(method for _, method in found))
    rows = [["Region", *methods]]
    for r in dict.fromkeys(region for region, _ in found):
        cells = (estimate(found[r, m]) if (r, m) in found else NOTHING for m in methods)
        rows.append([r or "All used cells", *cells])
    note = "Over each region's used cells." + "".join(map(about.caveat, methods))
    if found:
        yield Table("The share of interchange's effect that each method recovers", note, 1, rows)


def suites(scores: Sequence[Score], predictions: Sequence[PredictionScore]) -> Iterator[Table]:
    """Each suite's accuracy, and each comparison's effect."""
    if named := by_suite(scores):
        means = [("Mean over suites", s) for s in scores if s.subset == "all" and len(named) > 1]
        rows = [[name, f"{s.n:,}", estimate(s)] for name, s in [*named.items(), *means]]
        note = "An item is right if all of its suite's predictions hold."
        yield Table("Accuracy by suite", note, 1, [["Suite", "Items", "Accuracy"], *rows])
    if rows := [[p.suite, p.formula, estimate(p)] for p in predictions if p.metric == "effect"]:
        note = "The mean difference of a comparison's two sides, positive where it holds."
        yield Table("Effects", note, 2, [["Suite", "Comparison", "Effect (bits)"], *rows])
