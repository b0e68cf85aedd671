"""The stages that write the report: examples and a section for each run, and the page."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from probegrid.config.description import Description
from probegrid.config.schema import Style
from probegrid.jobs.hashes import files_hash
from probegrid.jobs.records import recorded_warnings
from probegrid.jobs.stage import (
    RESULTS,
    RUN,
    Code,
    File,
    FinalStage,
    Needs,
    Output,
    RunStage,
    Stage,
    once,
    outputs_of,
)
from probegrid.methods.interface import code_of
from probegrid.report.origins import Provenance
from probegrid.scores.tidy import Score, of_component, read_scores
from probegrid.sites import RESIDUAL
from probegrid.stages.activations import Tokenise
from probegrid.stages.behaviour import Judge, Surprisals
from probegrid.stages.figures import BehaviourFigure, Figure, ModelsFigure, VerdictFigure
from probegrid.stages.interventions import Swept
from probegrid.stages.models import EngineSetup, running
from probegrid.stages.products import files_of
from probegrid.stages.reading import FitTimes, ScoreWords
from probegrid.stages.runs import Run
from probegrid.stages.series import Differences, Series, TrainingFigure, by_study
from probegrid.stages.tables import WriteProvenance, tables
from probegrid.stages.verdicts import (
    Cautions,
    Claims,
    Decide,
    Predictiveness,
    Recovered,
    read_effects,
    residual_verdicts,
)
from probegrid.stimuli.records import PairTable
from probegrid.stimuli.storage import read_stimuli
from probegrid.tokens.items import Items
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import load_trials

TEMPLATES = Path(__file__).parents[1] / "data/report"
_EXAMPLES, _EXAMPLE_TOKENS = 3, 2000


@dataclass(frozen=True, kw_only=True)
class ShowExamples(RunStage, name="examples"):
    """A few test items, with the top predictions before and after interchange.

    It reads no cache and no probe, so neither a deleted cache nor a new probe touches it.
    """

    items: File
    trials: File
    tokenizer: File
    engine: EngineSetup
    interchange: Swept
    regions: list[str]

    examples = Output(RUN + "/report/examples.json")

    @classmethod
    def plan(cls, run: Run) -> Self | None:
        if not residual_verdicts(run):
            return None
        tokens = Tokenise.plan(run)
        return cls(
            **run.names,
            items=tokens.items,
            trials=tokens.trials,
            tokenizer=tokens.tokenizer,
            engine=EngineSetup.plan(run),
            interchange=Swept.plan(run, run.deciding),
            regions=run.regions,
            needs=running(run, _EXAMPLE_TOKENS),
        )

    def run(self) -> None:
        import numpy as np

        from probegrid.report.predictions import top_predictions

        items, trials = Items.load(self.items.path), load_trials(self.trials.path)["test"]
        tokenizer = Tokenizer.load(self.tokenizer.path)
        changes = read_effects(self.interchange).changes
        strength = {cell: abs(float(np.nanmean(change))) for cell, change in changes.items()}
        # Each region is shown at the layer where it does most. The items are not picked by effect.
        cells = [
            max((cell for cell in strength if cell.region == region), key=strength.__getitem__)[:2]
            for region in dict.fromkeys(cell.region for cell in strength)
            if region in self.regions
        ]
        pairs = {items.stimulus[trial.item]: trial for trial in reversed(trials)}
        engine = self.engine.start()
        examples = [
            {
                "sides": [[side.text, items.labels[side.label]] for side in (own.own, own.twin)],
                "rows": top_predictions(engine, own, cells, tokenizer.decode),
            }
            for own in sorted(pairs.values(), key=lambda trial: trial.item)[:_EXAMPLES]
        ]
        self.draft(self.examples).write_text(json.dumps(examples), encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class SectionStage(FinalStage):
    """A stage that writes one run's part of the report, with what every kind of study has."""

    templates: str
    provenance: File
    claims: list[File]
    start_token: File
    warnings: File
    figures: dict[str, File]
    notices: list[str]

    @classmethod
    def of(cls, run: Run, template: str, /, **fields: Any) -> Self:
        """The job that fills a template, with its stage's own `fields`."""
        return cls(
            **run.names,
            templates=_templates_hash(template),
            provenance=WriteProvenance.plan(run).provenance,
            claims=outputs_of([Claims.plan(run)]),
            warnings=Cautions.plan(run).warnings,
            **fields,
        )

    def read_provenance(self) -> Provenance:
        """How the run's results were made."""
        return Provenance.model_validate_json(self.provenance.path.read_bytes())

    def read_warnings(self) -> list[str]:
        """All that the screen showed of the results, as they were planned and as the jobs ran."""
        recorded = recorded_warnings(file for files in self.inputs.values() for file in files)
        lines = self.warnings.path.read_text(encoding="utf-8").splitlines()
        return [*lines, *recorded, *self.notices]


@dataclass(frozen=True, kw_only=True)
class Section(SectionStage, name="section"):
    """One run's part of the report. A list of files is empty if the run lacks that table."""

    note: str
    style: Style
    stimuli: File
    roles: tuple[str, list[str]]
    leading: list[str]
    scores: list[File]
    untrained: list[File]
    verdicts: list[File]
    predictiveness: list[File]
    recovered: list[File]
    examples: list[File]
    items: File
    dropped: File
    drawn: dict[str, str]
    probe_label: str
    methods: dict[str, Description]
    findings: dict[str, tuple[str, Code, dict[str, File]]]

    section = Output(RUN + "/report/section.json")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        # The page draws each intervention's heat map itself, with the details on hover.
        judged = VerdictFigure.plan(run)
        drawn = [*judged[:1], *Figure.plan(run), *reversed(judged[1:])]  # As the findings go.
        return cls.of(
            run,
            "section.html",
            note=run.note,
            style=run.config.figures,
            stimuli=run.origin.job.stimuli,
            roles=(
                run.deciding,
                [m for m in run.interventions if run.methods.intervention(m).answers],
            ),
            leading=[
                drawing.name
                for m in reversed(run.interventions)
                for drawing in run.products(m).figures
            ],
            scores=tables(run, "probes", "floors", "interventions"),
            untrained=tables(run.untrained, "probes") if run.untrained else [],
            verdicts=outputs_of([Decide.plan(run)]),
            start_token=Tokenise.plan(run).start_record,
            predictiveness=outputs_of([Predictiveness.plan(run)]),
            recovered=outputs_of([Recovered.plan(run)]),
            examples=outputs_of([ShowExamples.plan(run)]),
            items=Tokenise.plan(run).items,
            dropped=Tokenise.plan(run).dropped,
            figures={job.figure: job.png for job in drawn if job.figure not in run.interventions},
            drawn={
                job.method: job.metric
                for job in Figure.plan(run)
                if job.figure == job.method and job.component == RESIDUAL
            },
            probe_label=run.probe_label,
            methods=run.descriptions,
            findings={
                name: (method.heading, Code.of(code_of(method.findings)), files_of(run, name))
                for name in run.interventions
                if (method := run.methods.intervention(name)).findings
            },
            notices=[*run.origin.notices, *run.notices],
            needs=Needs.reading(sum(run.survey.items.values())),
        )

    def run(self) -> None:
        from probegrid.report.page import RunResults, run_section
        from probegrid.report.twins import marked_pair
        from probegrid.verdicts.claims import read_claims
        from probegrid.verdicts.predictiveness import read_associations
        from probegrid.verdicts.verdict import read_verdicts

        def scores(files: list[File]) -> list[Score]:
            return of_component(read_scores(file.path for file in files))

        made, pair = self.read_provenance(), None
        items = Items.load(self.items.path)
        if made.study.target and isinstance(table := read_stimuli(self.stimuli.path), PairTable):
            pair = marked_pair(table, items, made.study.target, not made.model.causal)
        results = RunResults(
            provenance=made,
            pair=pair,
            roles=self.roles,
            leading=self.leading,
            scores=scores(self.scores),
            untrained=scores(self.untrained),
            recovered=scores(self.recovered),
            verdicts=[row for file in self.verdicts for row in read_verdicts(file.path)],
            associations=[row for f in self.predictiveness for row in read_associations(f.path)],
            examples=[row for file in self.examples for row in json.loads(file.path.read_bytes())],
            items=items,
            warnings=self.read_warnings(),
            dropped=self.dropped.path,
            figures={name: file.path for name, file in self.figures.items()},
            drawn=self.drawn,
            probe_label=self.probe_label,
            methods=self.methods,
            findings={
                method: (heading, code.load(), {name: file.path for name, file in files.items()})
                for method, (heading, code, files) in self.findings.items()
            },
            all_scores=read_scores(file.path for file in self.scores),
            all_verdicts=[row for f in self.verdicts for row in read_verdicts(f.path, None)],
            claims=read_claims(file.path for file in self.claims),
            start_token=self.start_token.path.read_text(encoding="utf-8"),
        )
        section = run_section(results, self.note, self.style)
        self.draft(self.section).write_text(section, encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class BehaviourSection(SectionStage, name="behaviour_section"):
    """A behaviour study's part of the report, for one model."""

    note: str
    scores: File
    predictions: File
    surprisals: File
    dropped: File

    section = Output(RUN + "/report/behaviour.json")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.kind.has_suites

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        scored, judged = Surprisals.plan(run), Judge.plan(run)
        return cls.of(
            run,
            "behaviour.html",
            note=run.note,
            scores=judged.scores,
            predictions=judged.predictions,
            start_token=scored.start_record,
            surprisals=scored.table,
            dropped=scored.unscored,
            figures={job.figure: job.png for job in BehaviourFigure.plan(run)},
            notices=run.origin.notices,
        )

    def run(self) -> None:
        from probegrid.report.behaviour import read_predictions
        from probegrid.report.page import BehaviourResults, behaviour_section
        from probegrid.verdicts.claims import read_claims

        results = BehaviourResults(
            provenance=self.read_provenance(),
            scores=read_scores([self.scores.path]),
            predictions=read_predictions(self.predictions.path),
            claims=read_claims(file.path for file in self.claims),
            start_token=self.start_token.path.read_text(encoding="utf-8"),
            surprisals=self.surprisals.path,
            warnings=self.read_warnings(),
            dropped=self.dropped.path,
            figures={name: file.path for name, file in self.figures.items()},
        )
        self.draft(self.section).write_text(behaviour_section(results, self.note), encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class ReadingSection(SectionStage, name="reading_section"):
    """A reading study's part of the report, for one model."""

    scores: File

    section = Output(RUN + "/report/reading.json")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.kind.has_texts

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        return cls.of(
            run,
            "reading.html",
            scores=FitTimes.plan(run).scores,
            start_token=ScoreWords.plan(run).start_record,
            figures={job.figure: job.png for job in BehaviourFigure.plan(run)},
            notices=run.origin.notices,
        )

    def run(self) -> None:
        from probegrid.report.page import reading_section
        from probegrid.verdicts.claims import read_claims

        section = reading_section(
            self.read_provenance(),
            read_scores([self.scores.path]),
            read_claims(file.path for file in self.claims),
            {name: file.path for name, file in self.figures.items()},
            self.read_warnings(),
            self.start_token.path.read_text(encoding="utf-8"),
        )
        self.draft(self.section).write_text(section, encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class Report(Stage, name="report"):
    """The report as one page, its parts for a paper, and the tables as a workbook."""

    templates: str
    sections: list[File]
    dropped: dict[str, File]  # By study,
    figures: dict[str, File]  # as are its models side by side.
    training: dict[str, tuple[File, File]]  # Each study's milestones and their figure.
    sheets: dict[str, list[tuple[File, dict[str, str]]]]  # Each table, with the columns in front.

    page = Output(RESULTS + "/report.html")
    methods = Output(RESULTS + "/methods.tex")
    references = Output(RESULTS + "/references.bib")
    floats = Output(RESULTS + "/tables.tex")
    workbook = Output(RESULTS + "/tables.xlsx")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return True

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        parts = (
            s.plan(run)
            for run in runs
            for s in (Section, BehaviourSection, ReadingSection)
            if s.serves(run)
        )
        dropped = {run.study.name: run.origin.job.dropped for run in runs}
        return cls(
            templates=_templates_hash("page.html", "page.css", "page.js", "references.yaml"),
            sections=outputs_of(parts),
            dropped=dropped,
            figures={name: job.png for name in dropped if (job := ModelsFigure.plan(runs, name))},
            training={
                name: (drawn.milestones, drawn.png)
                for name, of_study in by_study(runs).items()
                if (drawn := TrainingFigure.plan(of_study))
            },
            sheets=_sheets(runs),
            needs=Needs.reading(sum(run.survey.sentences for run in runs), 10),
        ).outputs

    def run(self) -> None:
        from probegrid.report.page import report
        from probegrid.report.workbook import write_workbook

        sections = [file.path.read_text(encoding="utf-8") for file in self.sections]
        dropped = {study: file.path for study, file in self.dropped.items()}
        figures = {study: file.path for study, file in self.figures.items()}
        training = {study: (files[0].path, files[1].path) for study, files in self.training.items()}
        texts = report(sections, dropped, figures, training)
        written = self.page, self.methods, self.references, self.floats
        for output, text in zip(written, texts, strict=True):
            self.draft(output).write_text(text, encoding="utf-8")
        sheets = {
            n: [(file.path, front) for file, front in tables] for n, tables in self.sheets.items()
        }
        write_workbook(self.draft(self.workbook), sheets)


def _sheets(runs: Sequence[Run]) -> dict[str, list[tuple[File, dict[str, str]]]]:
    """The workbook's sheets. Each item's outcomes are left out, since they run to millions."""
    sheets: dict[str, list[tuple[File, dict[str, str]]]] = {}

    def add(name: str, files: Iterable[File], front: dict[str, str]) -> None:
        for file in files:
            sheets.setdefault(name, []).append((file, front))

    for run in runs:
        add("scores", tables(run, "probes", "interventions"), run.names)
        add("claims", outputs_of([Claims.plan(run)]), run.names)
        if run.kind.has_texts:
            add(f"words {run.study.name}", [ScoreWords.plan(run).words], run.names)
            continue
        if run.kind.has_suites:
            add("predictions", [Judge.plan(run).predictions], run.names)
            add("surprisals", [Surprisals.plan(run).table], run.names)
            continue
        for stage in (Decide, Predictiveness, Recovered):
            add(stage.name, outputs_of([stage.plan(run)]), run.names)
        for method in run.interventions:
            for name, file in files_of(run, method).items():
                add(Path(name).stem, [file] * name.endswith(".tsv"), run.names | {"source": method})
        add("floors", tables(run, "floors"), run.names)
    for study, of_study in by_study([run for run in runs if run.trained]).items():
        add("differences", outputs_of([Differences.plan(of_study)]), {"study": study})
        add("milestones", outputs_of([Series.plan(of_study)])[1:], {"study": study})
        add("dropped", [of_study[0].origin.job.dropped], {"study": study, "model": ""})
    for run in (run for run in runs if not run.kind.has_texts):
        lost = Surprisals.plan(run).unscored if run.kind.has_suites else Tokenise.plan(run).dropped
        add("dropped", [lost], run.names)
    return sheets | {f"stimuli {r.study.name}": [(r.origin.job.stimuli, {})] for r in runs}


def _templates_hash(*names: str) -> str:
    """Fingerprints cover only Python, so the templates are a setting."""
    return files_hash([TEMPLATES / name for name in (*names, "parts.html", "figure.rst")])
