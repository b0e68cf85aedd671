"""The report's HTML: a section for each run, and the page that joins them."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from probegrid.behaviour.accuracy import PredictionScore
from probegrid.config.description import Description
from probegrid.config.schema import Style
from probegrid.report import findings, tables
from probegrid.report.behaviour import behaviour_findings, by_suite, first_items
from probegrid.report.circuits import component_encoding, component_use, strongest_cells
from probegrid.report.findings import Evidence, Subject, contrast, estimate
from probegrid.report.latex import methods_file, tables_file
from probegrid.report.maps import heat_maps
from probegrid.report.methods import model_phrase, paragraph, run_methods, smallest_effect
from probegrid.report.network import Network
from probegrid.report.origins import Provenance, origins, without_folders
from probegrid.report.pictures import STUDY_BYTES, pictures
from probegrid.report.reading import reading_findings, regressions
from probegrid.report.references import references
from probegrid.report.series import onset_findings
from probegrid.report.tables import Table
from probegrid.report.templates import TEMPLATES
from probegrid.report.twins import MarkedPair
from probegrid.scores.tidy import Score, read_rows
from probegrid.tokens.items import Items
from probegrid.verdicts.claims import Claim
from probegrid.verdicts.milestones import Milestone
from probegrid.verdicts.predictiveness import Association, quoted, telling
from probegrid.verdicts.verdict import BOOTSTRAP, NOT_TESTED, Verdict

_ASIDES = ("Other cells", "Other interventions", "Probes against use", "Logit lens")
_STIMULI, _EXAMPLES, _LONGEST = 5, 2, 200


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
    roles: tuple[str, Sequence[str]] = ("", ())  # As `Subject` has them after its methods.
    pair: MarkedPair | None = None
    leading: Sequence[str] = ()  # The methods' own figures, which come before the others.
    methods: Mapping[str, Description] = field(default_factory=dict)
    # By method: its heading, what makes its own findings, and its files.
    findings: Mapping[str, tuple[str, Callable[..., Iterable[Any]], Mapping[str, Path]]] = field(
        default_factory=dict
    )

    @cached_property
    def of_methods(self) -> list[tuple[str, str | Table | Network]]:
        """The methods' own sentences, tables and networks, each with its heading."""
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
        return Subject(
            made.model.name, labels, probed, made.study.target, self.methods, *self.roles
        )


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


def run_section(run: RunResults, note: str, style: Style) -> str:
    """One run's findings, warnings, methods, tables and HTML, as the JSON that `report` takes."""
    made, judged = run.provenance, any(v.used != NOT_TESTED for v in run.all_verdicts)
    grids = heat_maps(run.subject, run.all_scores, run.all_verdicts, style)
    # Where the findings can quote no statistic, all are in their table's file alone.
    quotable = telling(quoted(run.associations, run.verdicts))
    associations = telling(run.associations) if quotable else []
    listed = [
        *(part for _, part in run.of_methods if isinstance(part, Table)),
        *tables.used_cells(run.all_verdicts),
        *tables.units(run.subject, run.all_verdicts, run.claims),
        *tables.predictiveness(associations),
        *tables.shares(run.subject, run.recovered),
    ]
    networks = [part for _, part in run.of_methods if isinstance(part, Network)]
    # The page draws these itself, with their numbers under the pointer.
    drawn = {"verdicts", *(network.figure for network in networks)}
    shown = pictures({name: png for name, png in run.figures.items() if name not in drawn})
    own = [shown.pop(name) for name in run.leading if name in shown]
    judged_maps = grids[:1] if judged or not shown else []
    rest = [picture for name, picture in shown.items() if not name.endswith("_subsets")]
    lead = next(iter([*networks, *own, *judged_maps, *rest]), None)
    html = TEMPLATES.get_template("section.html").render(
        figures=[part for part in (*networks, *own, *rest) if part is not lead],
        by_subset=[picture for name, picture in shown.items() if name.endswith("_subsets")],
        grids=[grid for grid in grids if grid is not lead],
        tables=listed,
        examples=run.examples,
        stimuli=[] if run.examples else _stimuli(run.items),
        losses=_losses(run.dropped),
        origins=origins(made),
    )
    parts = {
        "smallest_effect": smallest_effect(made.study) if judged else None,
        "probed": any(v.probe for v in run.all_verdicts),
        "heads": any(s.head for s in run.all_scores),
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
    section = _section(made, run.subject, note, run_findings(run), run.warnings, html, lead)
    section["pair"] = run.pair
    if errors := findings.error_rate(run.subject, run.scores):
        section["answer"] = [errors, *section["answer"][1:]]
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
    shown = list(pictures(figures).values())
    lead, others = next(iter(shown), None), shown[1:]
    html = TEMPLATES.get_template("behaviour.html").render(
        figures=others,
        suites=by_suite(run.scores),
        predictions=run.predictions,
        items=(items := first_items(run.surprisals)),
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
        "item": items[:1],
        "ran": model_phrase(made, None),
        "methods": run_methods(made, about, run.scores, [], run.claims, None, run.start_token),
        "tables": [*tables.suites(run.scores, run.predictions)],
    }
    return json.dumps(_section(made, about, note, found, run.warnings, html, lead) | parts)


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
    shown = list(pictures(figures).values())
    lead, others = next(iter(shown), None), shown[1:]
    html = TEMPLATES.get_template("reading.html").render(
        figures=others, tables=listed, origins=origins(made)
    )
    parts = {
        "ran": model_phrase(made, None),
        "methods": run_methods(made, about, scores, [], claims, None, start_token),
        "tables": listed,
    }
    found = {"Behaviour": [*reading_findings(about.model, scores, claims)]}
    return json.dumps(_section(made, about, "", found, warnings, html, lead) | parts)


def _section(
    made: Provenance,
    about: Subject,
    note: str,
    found: Mapping[str, list[str]],
    warnings: Iterable[str],
    html: str,
    lead: object,
) -> dict[str, Any]:
    """`lead` is the one figure that goes with the answer, and is not in the `html`."""
    firsts = {heading: sentences[0] for heading, sentences in found.items() if sentences}
    # The answer is that to the last question that the study asks.
    asked = [heading for heading in firsts if heading not in _ASIDES]
    answer = [firsts[h] for h in dict.fromkeys([*asked[:1], *asked[-1:]])]
    return {
        "study": made.study.name,
        "model": made.model.name,
        "subject": about._replace(methods={}),
        "untrained": made.model.untrained_seed is not None,
        "note": note,
        "findings": {heading: sentences for heading, sentences in found.items() if sentences},
        "headlines": [firsts[heading] for heading in asked],
        "answer": answer,
        "pair": None,
        "item": [],
        "lead": str(TEMPLATES.get_template("parts.html").make_module().drawing(lead)),  # type: ignore[attr-defined]
        "warnings": list(dict.fromkeys(without_folders(text, made) for text in warnings)),
        "smallest_effect": None,
        "behavioural": False,
        "heads": False,
        "probed": False,
        "bootstrap": False,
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
    studies: list[dict[str, Any]] = [
        {
            "name": name,
            "runs": of_study,
            "losses": _losses(dropped[name]),
            "picture": pictures(
                {"models": figures[name]} if name in figures else {}, STUDY_BYTES
            ).get("models"),
            "training": _training(of_study[0], *training[name]) if name in training else None,
            "methods": methods[name],
        }
        for name, of_study in by_study.items()
    ]
    for study in studies:
        earlier = study["training"]["earlier"] if study["training"] else ()
        study["shown"] = [r for r in study["runs"] if not (r["untrained"] or r["model"] in earlier)]
    for run in runs:
        anchor = run["anchor"] = f"{run['study']}/{run['model']}"
        run["parts"] = re.findall(r"<h4>(\w+)</h4>", run["html"])
        for part in run["parts"]:  # The names of studies and models hold no markup.
            run["html"] = run["html"].replace(
                f"<h4>{part}<", f'<h4 id="{anchor}/{part.lower()}">{part}<'
            )
    keys = {key for sentences in methods.values() for _, cited in sentences for key in cited}
    cited = {key: references()[key] for key in sorted(keys)}
    bibtex = "".join(f"{reference.bibtex}\n\n" for reference in cited.values())
    page = TEMPLATES.get_template("page.html").render(studies=studies, cited=cited, bibtex=bibtex)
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
        "picture": pictures({"training": figure}, STUDY_BYTES).get("training"),
    }


def _stimuli(items: Items) -> list[tuple[str, str]]:
    """The text and label of the first test item of each of a few labels."""
    texts: dict[str, str] = {}
    for text, label, split in zip(items.text, items.label, items.split, strict=True):
        if split == "test" and len(texts) < _STIMULI:
            texts.setdefault(items.labels[label], text)
    return [(text, label) for label, text in texts.items()]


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
