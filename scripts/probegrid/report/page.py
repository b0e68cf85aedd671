"""The report's HTML: a section for each run, and the page that joins them."""

import base64
import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.figures.style import EFFECT_LABELS, VERDICT_LOOKS
from probegrid.report import findings
from probegrid.report.behaviour import behaviour_findings, by_suite, first_items
from probegrid.report.circuits import circuit_findings
from probegrid.report.findings import METRIC_NAMES, estimate, number
from probegrid.report.origins import Provenance, origins, papers
from probegrid.scores.betting import Estimate
from probegrid.scores.tidy import Score, of_component, read_rows
from probegrid.tokens.items import Items
from probegrid.verdicts.effects import SHARE
from probegrid.verdicts.milestones import Milestone, onset_findings
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import BOOTSTRAP, NOT_TESTED, PROOF, Verdict

# Every value is escaped, so users' text stays text.
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "data/report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_RUN_BYTES, _STUDY_BYTES = 350_000, 150_000  # For the pictures of one run, and of one study.
# Tried in turn, until the picture fits its allowance.
_WIDTHS = (1600, 1300, 1050, 850)
_TALLEST = 16_000  # WebP holds no more.
# On the page, so that the text of every figure is about as large as the page's own.
_PIXELS_PER_INCH = 115
_STIMULI, _EXAMPLES, _LONGEST = 5, 2, 200
_SHARES = ("accuracy", "error_share", "nmi")


@dataclass(frozen=True)
class RunResults:
    """What one study found on one model. A table that the run lacks is empty."""

    provenance: Provenance
    scores: Sequence[Score]
    untrained: Sequence[Score]  # The scores of the same model with random weights.
    recovered: Sequence[Score]
    verdicts: Sequence[Verdict]
    associations: Sequence[Association]
    examples: Sequence[Mapping[str, Any]]  # Pairs with their top predictions.
    items: Items
    warnings: Sequence[str]
    dropped: Path
    figures: Mapping[str, Path]  # PNG files, by the figure's name.
    # Those above are the residual stream's, and these are every component's.
    all_scores: Sequence[Score] = ()
    all_verdicts: Sequence[Verdict] = ()


def run_section(run: RunResults, note: str, colormap: str) -> str:
    """One run's findings, warnings and HTML, as the JSON that `report_page` takes."""
    tested = any(v.used != NOT_TESTED for v in run.verdicts)
    sentences = [
        *findings.verdict_findings(run.verdicts),
        *findings.task_findings(run.scores),
        *circuit_findings(run.all_scores, run.all_verdicts),
        *findings.prediction_findings(run.associations),
        *findings.recovery_findings(run.recovered),
        *([] if tested else findings.sweep_findings(run.scores)),
    ]
    if run.untrained or not tested:
        sentences += findings.probe_findings(run.scores, run.untrained)
    shares: dict[str, dict[str, Score]] = {}
    for score in run.recovered:
        if score.metric == SHARE and score.layer is None:
            shares.setdefault(score.method, {})[score.region] = score
    grids = [_verdict_grid(run.verdicts)] if tested else []
    grids += [*score_grids(run.scores, colormap), *_sublayer_grids(run, colormap)]
    judged = [v for v in (*run.verdicts, *run.all_verdicts) if v.used != NOT_TESTED]
    html = _TEMPLATES.get_template("section.html").render(
        figures=_pictures(run.figures),
        grids=grids,
        associations=run.associations,
        shares=shares,
        examples=run.examples,
        stimuli=[] if run.examples else _stimuli(run.items),
        losses=_losses(run.dropped),
        origins=origins(run.provenance),
        estimate=estimate,
    )
    about = {
        "smallest_effect": run.provenance.study.smallest_effect if judged else None,
        "bootstrap": any(v.basis == BOOTSTRAP for v in (*run.verdicts, *judged)),
    }
    return json.dumps(_section(run.provenance, note, sentences, run.warnings, html) | about)


@dataclass(frozen=True)
class BehaviourResults:
    """What one behaviour study found on one model."""

    provenance: Provenance
    scores: Sequence[Score]
    predictions: Sequence[PredictionScore]
    surprisals: Path
    warnings: Sequence[str]
    dropped: Path
    figures: Mapping[str, Path]


def behaviour_section(run: BehaviourResults, note: str) -> str:
    """The same as `run_section`, for a behaviour study."""
    html = _TEMPLATES.get_template("behaviour.html").render(
        figures=_pictures(run.figures if run.scores else {"surprisal": run.figures["surprisal"]}),
        suites=by_suite(run.scores),
        predictions=run.predictions,
        items=first_items(run.surprisals),
        losses=_losses(run.dropped),
        origins=origins(run.provenance),
        estimate=estimate,
    )
    sentences = list(behaviour_findings(run.scores, run.predictions))
    section = _section(run.provenance, note, sentences, run.warnings, html)
    cited = papers(run.provenance.study, *(score.method for score in run.scores[:1]))
    return json.dumps(section | {"behavioural": True, "papers": cited})


def _section(
    made: Provenance, note: str, sentences: list[str], warnings: Sequence[str], html: str
) -> dict[str, object]:
    return {
        "study": made.study.name,
        "model": made.model.name,
        "untrained": made.model.untrained_seed is not None,
        "note": note,
        "findings": sentences,
        "warnings": warnings,
        "smallest_effect": None,
        "behavioural": False,
        "papers": papers(made.study),
        "html": html,
    }


def report_page(
    sections: list[str],
    dropped: dict[str, Path],
    figures: dict[str, Path],
    training: dict[str, tuple[Path, Path]] | None = None,
) -> str:
    """The whole page, from the runs' sections and each study's `dropped.tsv` and models figure.

    `training` has the `milestones.tsv` and the figure of each study with a series.
    """
    runs = [json.loads(section) for section in sections]
    studies = [
        {
            "name": name,
            "runs": [run for run in runs if run["study"] == name],
            "losses": _losses(table),
            "picture": _picture(figures[name], _STUDY_BYTES) if name in figures else None,
            "training": _training(*training[name]) if training and name in training else None,
        }
        for name, table in dropped.items()
    ]
    cited = dict.fromkeys(paper for run in runs for paper in run["papers"])
    page = _TEMPLATES.get_template("page.html")
    return page.render(studies=studies, papers=cited, models_caption=_caption("models")) + "\n"


def _training(milestones: Path, figure: Path) -> dict[str, object]:
    return {
        "findings": list(onset_findings(read_rows(milestones, Milestone))),
        "picture": _picture(figure, _STUDY_BYTES),
        "caption": _caption("training"),
    }


def _pictures(figures: Mapping[str, Path]) -> list[tuple[tuple[str, int, int], str]]:
    """A run's figures with their captions. They share the run's allowance."""
    return [(_picture(png, _RUN_BYTES // len(figures)), _caption(n)) for n, png in figures.items()]


def _caption(figure: str) -> str:
    """The caption that `snakemake --report` gives the figure too."""
    template = _TEMPLATES.get_template("figure.rst")
    return template.render(snakemake={"wildcards": {"figure": figure}}).strip()


def _stimuli(items: Items) -> list[tuple[str, str]]:
    """The text and label of the first test item of each of a few labels."""
    texts: dict[str, str] = {}
    for text, label, split in zip(items.text, items.label, items.split, strict=True):
        if split == "test" and len(texts) < _STIMULI:
            texts.setdefault(items.labels[label], text)
    return [(text, label) for label, text in texts.items()]


def _picture(png: Path, most_bytes: int) -> tuple[str, int, int]:
    """The figure as a data URL of about `most_bytes`, and its width and height on the page."""
    # The guard against huge images is for strangers' files, and these are our own figures.
    Image.MAX_IMAGE_PIXELS = None
    with Image.open(png) as original:
        image = original.convert("RGB")
        scale = _PIXELS_PER_INCH / original.info["dpi"][0]
    shown = round(scale * image.width), round(scale * image.height)
    for width in _WIDTHS:
        image.thumbnail((width, _TALLEST), Image.Resampling.LANCZOS)
        packed = io.BytesIO()
        image.save(packed, "WEBP", quality=75)
        if packed.tell() <= most_bytes:
            break
    source = "data:image/webp;base64," + base64.b64encode(packed.getvalue()).decode()
    return source, *shown


def _losses(dropped: Path) -> list[tuple[str, int, list[str]]]:
    """Each reason for dropping stimuli, with a count and some examples. The commonest is first."""
    csv.field_size_limit(2**30)
    texts: dict[str, list[str]] = {}
    with dropped.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            text = row["text"] or row["stimulus"]
            short = text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
            texts.setdefault(row["reason"], []).append(short)
    losses = [(reason, len(own), own[:_EXAMPLES]) for reason, own in texts.items()]
    return sorted(losses, key=lambda loss: -loss[1])


class Tile(NamedTuple):
    """One cell of a heat map on the page. `details` show on hover or tap."""

    colour: str
    ink: str
    text: str
    details: str = ""


class Grid(NamedTuple):
    """A heat map as a table: each region's tile or None at each layer, and a key to the colours."""

    title: str
    layers: list[int]
    rows: dict[str, list[Tile | None]]
    key: list[tuple[str, Tile]]


def _verdict_grid(verdicts: Sequence[Verdict]) -> Grid:
    tiles = {}
    for v in verdicts:
        look = VERDICT_LOOKS[v.verdict]
        lines = [look.name]
        if v.probe:
            found = estimate(Estimate(v.accuracy, v.accuracy_low, v.accuracy_high, v.accuracy_n), 3)
            lines.append(f"Balanced accuracy {found}, n = {v.accuracy_n:,} pairs")
        if v.basis == PROOF:
            lines.append("Interchange provably has no effect here")
        elif v.used != NOT_TESTED:
            found = estimate(v.effect_estimate, 3)
            lines.append(f"{EFFECT_LABELS[v.effect_metric]} {found}, n = {v.effect_n:,} pairs")
        tiles[v.region, v.layer] = Tile(look.colour, look.ink, look.sign, "\n".join(lines))
    key = [(look.name, Tile(look.colour, look.ink, look.sign)) for look in VERDICT_LOOKS.values()]
    return _grid("Verdicts", tiles, key)


def _sublayer_grids(run: RunResults, colormap: str) -> Iterator[Grid]:
    for component in ("attention", "mlp"):
        verdicts = [v for v in run.all_verdicts if v.component == component]
        grids = [_verdict_grid(verdicts)] if any(v.used != NOT_TESTED for v in verdicts) else []
        grids += score_grids(of_component(run.all_scores, component), colormap)
        yield from (grid._replace(title=f"{grid.title} ({component})") for grid in grids)


def score_grids(scores: Sequence[Score], colormap: str) -> Iterator[Grid]:
    """A heat map for each method and main metric, on all test items."""
    tables: dict[tuple[str, str], dict[tuple[str, int], Score]] = {}
    for s in scores:
        shown = s.subset == "all" and s.metric in METRIC_NAMES and isfinite(s.value)
        if shown and s.layer is not None:
            tables.setdefault((s.method, s.metric), {})[s.region, s.layer] = s
    for (method, metric), table in tables.items():
        values = [s.value for s in table.values()]
        low, high, colours = min(0, *values), max(0, *values), colormap
        if metric in _SHARES:
            low, high = 0, 1
        elif metric == "surprisal_change":
            low, high, colours = -max(-low, high), max(-low, high), "RdBu_r"
        tile = partial(_tile, colours, low, high)
        tiles = {cell: tile(s.value, f"{estimate(s, 3)}, n = {s.n:,}") for cell, s in table.items()}
        key = [("", tile(low + (high - low) * step / 4)) for step in range(5)]
        answers = " of two arbitrary answers" if method.endswith("_control") else ""
        yield _grid(f"{method}: {METRIC_NAMES[metric]}{answers}", tiles, key)


def _tile(colormap: str, low: float, high: float, value: float, details: str = "") -> Tile:
    red, green, blue, _ = colormaps[colormap]((value - low) / (high - low) if high > low else 0.5)
    dark = 0.299 * red + 0.587 * green + 0.114 * blue < 0.5
    text = number(value, 2 if abs(value) < 10 else 0)
    return Tile(to_hex((red, green, blue)), "white" if dark else "black", text, details)


def _grid(title: str, tiles: Mapping[tuple[str, int], Tile], key: list[tuple[str, Tile]]) -> Grid:
    layers = sorted({layer for _, layer in tiles})
    regions = dict.fromkeys(region for region, _ in tiles)
    rows = {region: [tiles.get((region, layer)) for layer in layers] for region in regions}
    return Grid(title, layers, rows, key)
