"""The report's HTML: a section for each run, and the page that joins them."""

import base64
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.colors import to_hex
from PIL import Image

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.config.description import Description
from probegrid.figures.style import EFFECT_LABELS, verdict_key, verdict_look
from probegrid.report import findings, tables
from probegrid.report.behaviour import behaviour_findings, by_suite, first_items
from probegrid.report.circuits import component_encoding, component_use, strongest_cells
from probegrid.report.findings import METRIC_NAMES, Evidence, Subject, contrast, estimate, number
from probegrid.report.latex import methods_file, tables_file
from probegrid.report.methods import model_phrase, paragraph, run_methods, smallest_effect
from probegrid.report.origins import Provenance, origins, without_folders
from probegrid.report.reading import reading_findings, regressions
from probegrid.report.references import references
from probegrid.report.series import onset_findings
from probegrid.report.tables import NOTHING, Table
from probegrid.scores.betting import Estimate
from probegrid.scores.tidy import Score, of_component, read_rows
from probegrid.sites import BY_UNIT, LISTED, RESIDUAL
from probegrid.tokens.items import Items
from probegrid.verdicts.claims import Claim
from probegrid.verdicts.milestones import Milestone
from probegrid.verdicts.predictiveness import Association, quoted, telling
from probegrid.verdicts.verdict import BOOTSTRAP, NOT_TESTED, PROOF, Verdict

# Backticks inside quotation marks are the user's own.
_CODE = re.compile(r"""(?<!\w)(['"]).*?\1(?!\w)|`([^`]+)`""")


def with_code(message: str) -> Markup:
    """One of our messages as HTML, with what it has in backticks set as code."""
    parts, done = [], 0
    for found in (match for match in _CODE.finditer(message) if match[2]):
        parts += [message[done : found.start()], Markup("<code>{}</code>").format(found[2])]
        done = found.end()
    return Markup().join([*parts, message[done:]])


# Every value is escaped, so users' text stays text.
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "data/report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["with_code"] = with_code
_RUN_BYTES, _STUDY_BYTES = 350_000, 150_000  # For the pictures of one run, and of one study.
# Tried in turn, until the picture fits its allowance.
_WIDTHS = (1600, 1300, 1050, 850)
_TALLEST = 16_000  # WebP holds no more.
# On the page, so that the text of every figure is about as large as the page's own.
_PIXELS_PER_INCH = 115
_STIMULI, _EXAMPLES, _LONGEST = 5, 2, 200
_SHARES = ("accuracy", "p_error", "error_share", "nmi")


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
    drawn: Mapping[str, str]  # The metric of each intervention's heat map.
    probe_label: str  # The annotation that the probes read, if not the label.
    # Those above are the residual stream's, and these are every component's.
    all_scores: Sequence[Score] = ()
    all_verdicts: Sequence[Verdict] = ()
    claims: Sequence[Claim] = ()
    start_token: str = ""
    methods: Mapping[str, Description] = field(default_factory=dict)
    # By method: its heading, what makes its own findings, and its files.
    findings: Mapping[str, tuple[str, Callable[..., Iterable[Any]], Mapping[str, Path]]] = field(
        default_factory=dict
    )

    @cached_property
    def of_methods(self) -> list[tuple[str, str | Table]]:
        """The methods' own sentences and tables, each with its heading."""
        return [
            (heading, part)
            for method, (heading, find, files) in self.findings.items()
            for part in find(Evidence(self.subject, method, self.all_scores, self.claims, files))
        ]

    @property
    def subject(self) -> Subject:
        """The names that its findings use."""
        made, labels = self.provenance, contrast(self.items.labels)
        probed = labels
        if self.probe_label:
            values = self.items.labelled_by(self.probe_label).labels
            probed = f"{self.probe_label} ({contrast(values)})"
        return Subject(made.model.name, labels, probed, made.study.target, self.methods)


def run_findings(run: RunResults) -> dict[str, list[str]]:
    """A run's sentences under each heading, in the order in which the questions are asked."""
    about, tested = run.subject, any(v.used != NOT_TESTED for v in run.verdicts)
    probes = findings.probe_findings(about, run.scores, run.untrained)
    drawn = next(iter(run.drawn.values()), "")
    found = {
        "Behaviour": [*findings.task_findings(about, run.scores, drawn, run.items)],
        "Encoding": [
            *findings.encoding_findings(about, run.verdicts, run.items.cue),
            *islice(probes, 1 if tested and not run.untrained else None),
            *component_encoding(about, run.all_verdicts, run.items.cue),
        ],
        "Use": [
            *findings.use_findings(about, run.verdicts, run.items),
            *([] if tested else findings.sweep_findings(about, run.scores, run.drawn)),
        ],
        "Other cells": [*findings.disuse_findings(about, run.verdicts)],
        "Other interventions": [*findings.recovery_findings(run.recovered)],
        "Probes against use": [
            *findings.prediction_findings(about, run.associations, run.verdicts)
        ],
        "Circuit": [],
    }
    for heading, part in run.of_methods:
        found.setdefault(heading, []).extend([part] if isinstance(part, str) else [])
    found["Circuit"] += [
        *component_use(about, run.all_verdicts),
        *strongest_cells(about, run.claims),
    ]
    return found


def run_section(run: RunResults, note: str, colormap: str) -> str:
    """One run's findings, warnings, methods, tables and HTML, as the JSON that `report` takes."""
    made, tested = run.provenance, any(v.used != NOT_TESTED for v in run.verdicts)
    shown = [s for s in run.scores if s.metric != "p_error" or run.drawn.get(s.method) == s.metric]
    grids = [_verdict_grid(run.verdicts)] if tested else []
    grids += [*score_grids(run.subject, shown, colormap), *_sublayer_grids(run, colormap)]
    # Where the findings can quote no statistic, all are in their table's file alone.
    quotable = telling(quoted(run.associations, run.verdicts))
    associations = telling(run.associations) if quotable else []
    listed = [
        *(part for _, part in run.of_methods if isinstance(part, Table)),
        *tables.used_cells(run.all_verdicts),
        *tables.predictiveness(associations),
        *tables.shares(run.subject, run.recovered),
    ]
    pictures = _pictures(run.figures)
    html = _TEMPLATES.get_template("section.html").render(
        figures=[picture for name, picture in pictures.items() if not name.endswith("_subsets")],
        by_subset=[picture for name, picture in pictures.items() if name.endswith("_subsets")],
        grids=grids,
        tables=listed,
        examples=run.examples,
        stimuli=[] if run.examples else _stimuli(run.items),
        losses=_losses(run.dropped),
        origins=origins(made),
    )
    judged = any(v.used != NOT_TESTED for v in run.all_verdicts)
    parts = {
        "smallest_effect": smallest_effect(made.study) if judged else None,
        "probed": any(v.probe for v in run.all_verdicts),
        "heads": any(s.component in BY_UNIT for s in run.all_scores),
        "bootstrap": any(v.basis == BOOTSTRAP for v in run.all_verdicts),
        "ran": model_phrase(made, run.items),
        "methods": run_methods(
            made,
            run.subject,
            run.all_scores,
            run.all_verdicts,
            run.claims,
            run.items,
            run.start_token,
        ),
        "tables": [*listed, *(grid.table for grid in grids)],
    }
    section = _section(made, run.subject, note, run_findings(run), run.warnings, html)
    return json.dumps(section | parts)


@dataclass(frozen=True)
class BehaviourResults:
    """What one behaviour study found on one model."""

    provenance: Provenance
    scores: Sequence[Score]
    predictions: Sequence[PredictionScore]
    claims: Sequence[Claim]
    start_token: str
    surprisals: Path
    warnings: Sequence[str]
    dropped: Path
    figures: Mapping[str, Path]


def behaviour_section(run: BehaviourResults, note: str) -> str:
    """The same as `run_section`, for a behaviour study."""
    figures = run.figures if run.scores else {"surprisal": run.figures["surprisal"]}
    html = _TEMPLATES.get_template("behaviour.html").render(
        figures=_pictures(figures).values(),
        suites=by_suite(run.scores),
        predictions=run.predictions,
        items=first_items(run.surprisals),
        losses=_losses(run.dropped),
        origins=origins(run.provenance),
        estimate=estimate,
    )
    made = run.provenance
    about = Subject(made.model.name, "", "", "")
    found = {
        "Behaviour": [
            *behaviour_findings(
                about.model, run.scores, run.predictions, run.claims, "effects" in figures
            )
        ]
    }
    parts = {
        "behavioural": True,
        "ran": model_phrase(made, None),
        "methods": run_methods(made, about, run.scores, [], run.claims, None, run.start_token),
        "tables": [*tables.suites(run.scores, run.predictions)],
    }
    return json.dumps(_section(made, about, note, found, run.warnings, html) | parts)


def reading_section(
    made: Provenance,
    scores: Sequence[Score],
    claims: Sequence[Claim],
    figures: Mapping[str, Path],
    warnings: Sequence[str],
    start_token: str,
) -> str:
    """The same as `run_section`, for a reading study."""
    about, listed = Subject(made.model.name, "", "", ""), [*regressions(scores)]
    html = _TEMPLATES.get_template("reading.html").render(
        figures=_pictures(figures).values(), tables=listed, origins=origins(made)
    )
    parts = {
        "ran": model_phrase(made, None),
        "methods": run_methods(made, about, scores, [], claims, None, start_token),
        "tables": listed,
    }
    found = {"Behaviour": [*reading_findings(about.model, scores, claims)]}
    return json.dumps(_section(made, about, "", found, warnings, html) | parts)


def _section(
    made: Provenance,
    about: Subject,
    note: str,
    found: Mapping[str, list[str]],
    warnings: Iterable[str],
    html: str,
) -> dict[str, object]:
    leads = (found.get(heading, []) for heading in ("Behaviour", "Encoding", "Use", "Circuit"))
    return {
        "study": made.study.name,
        "model": made.model.name,
        "subject": about._replace(methods={}),
        "untrained": made.model.untrained_seed is not None,
        "note": note,
        "findings": {heading: sentences for heading, sentences in found.items() if sentences},
        "headlines": [lead[0] for lead in leads if lead],
        "warnings": list(dict.fromkeys(without_folders(text, made) for text in warnings)),
        "smallest_effect": None,
        "behavioural": False,
        "heads": False,
        "html": html,
    }


class Documents(NamedTuple):
    """The text of the page, and of the three files for a paper."""

    page: str
    methods: str
    references: str
    tables: str


def report(
    sections: list[str],
    dropped: dict[str, Path],
    figures: dict[str, Path],
    training: dict[str, tuple[Path, Path]],
) -> Documents:
    """The whole report, from the runs' sections and each study's `dropped.tsv` and models figure.

    `training` has the `milestones.tsv` and the figure of each study with a series.
    """
    runs = [json.loads(section) for section in sections]
    by_study = {name: [run for run in runs if run["study"] == name] for name in dropped}
    methods = {
        name: paragraph([run["ran"] for run in of_study], [run["methods"] for run in of_study])
        for name, of_study in by_study.items()
    }
    studies = [
        {
            "name": name,
            "runs": of_study,
            "losses": _losses(dropped[name]),
            "picture": _picture(figures[name], _STUDY_BYTES) if name in figures else None,
            "training": _training(of_study[0], *training[name]) if name in training else None,
            "methods": methods[name],
        }
        for name, of_study in by_study.items()
    ]
    keys = {key for sentences in methods.values() for _, cited in sentences for key in cited}
    cited = {key: references()[key] for key in sorted(keys)}
    bibtex = "".join(f"{reference.bibtex}\n\n" for reference in cited.values())
    page = _TEMPLATES.get_template("page.html").render(
        studies=studies, cited=cited, bibtex=bibtex, models_caption=_caption("models")
    )
    floats = {
        f"{run['model']} in {run['study']}": [Table(*table) for table in run["tables"]]
        for run in runs
    }
    return Documents(page + "\n", methods_file(methods), bibtex, tables_file(floats))


def _training(run: Mapping[str, Any], milestones: Path, figure: Path) -> dict[str, object]:
    rows = read_rows(milestones, Milestone)
    last = {row.series: row.model for row in rows}
    return {
        "findings": list(onset_findings(Subject(*run["subject"]), rows)),
        "earlier": {row.model for row in rows} - set(last.values()),
        "picture": _picture(figure, _STUDY_BYTES),
        "caption": _caption("training"),
    }


def _pictures(figures: Mapping[str, Path]) -> dict[str, tuple[tuple[str, int, int], str]]:
    """A run's figures with their captions, by name. They share the run's allowance."""
    most = _RUN_BYTES // max(1, len(figures))
    return {name: (_picture(png, most), _caption(name)) for name, png in figures.items()}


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
    losses = [
        (why, len(examples), [*dict.fromkeys(examples)][:_EXAMPLES])
        for why, examples in texts.items()
    ]
    return sorted(losses, key=lambda loss: -loss[1])


class Tile(NamedTuple):
    """One cell of a heat map on the page. `details` show on hover or tap."""

    colour: str
    ink: str
    text: str
    details: str = ""


class HeatMap(NamedTuple):
    """A heat map as a table: each region's tile or None at each layer, and a key to the colours."""

    title: str
    layers: list[int]
    rows: dict[str, list[Tile | None]]
    key: list[tuple[str, Tile]]

    @property
    def table(self) -> Table:
        """The same without colours."""
        rows = [
            [region, *(tile.text if tile else NOTHING for tile in tiles)]
            for region, tiles in self.rows.items()
        ]
        signs = "".join(f" {tile.text}: {name}." for name, tile in self.key if name)
        header = ["Layer", *map(str, self.layers)]
        return Table(self.title, f"Layer 0 is the embeddings.{signs}", 1, [header, *rows])


def _verdict_grid(verdicts: Sequence[Verdict]) -> HeatMap:
    tiles = {}
    for v in verdicts:
        look = verdict_look(v)
        lines = [look.name]
        if v.probe:
            found = estimate(Estimate(v.accuracy, v.accuracy_low, v.accuracy_high, v.accuracy_n), 3)
            lines.append(f"Balanced accuracy {found}, n = {v.accuracy_n:,} independent units")
        if v.basis == PROOF:
            lines.append("Interchange provably has no effect here")
        elif v.used != NOT_TESTED:
            found = estimate(v.effect_estimate, 3)
            lines.append(
                f"{EFFECT_LABELS[v.effect_metric]} {found}, n = {v.effect_n:,} independent units"
            )
        tiles[v.region, v.layer] = Tile(look.colour, look.ink, look.sign, "\n".join(lines))
    key = [(look.name, Tile(look.colour, look.ink, look.sign)) for look in verdict_key(verdicts)]
    return _grid("Verdicts", tiles, key)


def _sublayer_grids(run: RunResults, colormap: str) -> Iterator[HeatMap]:
    for component in (name for name in LISTED if name not in (RESIDUAL, *BY_UNIT)):
        verdicts = [v for v in run.all_verdicts if v.component == component]
        grids = [_verdict_grid(verdicts)] if any(v.used != NOT_TESTED for v in verdicts) else []
        scores = [s for s in of_component(run.all_scores, component) if s.metric != "p_error"]
        grids += score_grids(run.subject, scores, colormap)
        yield from (grid._replace(title=f"{grid.title} ({component})") for grid in grids)


def score_grids(about: Subject, scores: Sequence[Score], colormap: str) -> Iterator[HeatMap]:
    """A heat map for each method and main metric, on all test items."""
    tables: dict[tuple[str, str], dict[tuple[str, int], Score]] = {}
    for s in scores:
        main = s.metric in METRIC_NAMES or s.metric in about.methods
        shown = s.subset == "all" and main and isfinite(s.value)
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
        yield _grid(f"{about.title(method)}: {METRIC_NAMES.get(metric, metric)}", tiles, key)


def _tile(colormap: str, low: float, high: float, value: float, details: str = "") -> Tile:
    red, green, blue, _ = colormaps[colormap]((value - low) / (high - low) if high > low else 0.5)
    dark = 0.299 * red + 0.587 * green + 0.114 * blue < 0.5
    text = number(value, 2 if abs(value) < 10 else 0)
    return Tile(to_hex((red, green, blue)), "white" if dark else "black", text, details)


def _grid(
    title: str, tiles: Mapping[tuple[str, int], Tile], key: list[tuple[str, Tile]]
) -> HeatMap:
    layers = sorted({layer for _, layer in tiles})
    regions = dict.fromkeys(region for region, _ in tiles)
    rows = {region: [tiles.get((region, layer)) for layer in layers] for region in regions}
    return HeatMap(title, layers, rows, key)
