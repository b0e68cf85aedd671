"""The stages that join the cells' parts into the tables that users read."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Self

from probegrid.jobs.records import devices, versions
from probegrid.jobs.stage import (
    RESULTS,
    RUN,
    File,
    FinalStage,
    Needs,
    Output,
    RunStage,
    Stage,
    once,
)
from probegrid.report.origins import Arithmetic, NamedCheckpoint, Provenance
from probegrid.scores.tidy import UNTOUCHED, Score, read_scores, write_scores, write_table
from probegrid.sites import Site
from probegrid.stages.activations import Tokenise
from probegrid.stages.behaviour import Judge
from probegrid.stages.interventions import ScoreSweeps, Swept
from probegrid.stages.models import EngineSetup
from probegrid.stages.probes import component_parts, judged_files, probe_parts, read_judged
from probegrid.stages.reading import FitTimes
from probegrid.stages.runs import Run

# Rows that come with a metric.
_COMPANIONS = {"accuracy": ["train_accuracy"], "selectivity": ["control_accuracy"]}
_FLOORS = ["majority", "uniform_codelength", "majority_codelength"]


@dataclass(frozen=True, kw_only=True)
class Join(RunStage, name="join"):
    """A run's probes.tsv, floors.tsv or interventions.tsv. `metrics` selects rows, if given."""

    table: str
    parts: list[File]
    metrics: list[str] | None = None

    joined = Output(RUN + "/{table}.tsv")

    @classmethod
    @once
    def plan(cls, run: Run, table: str) -> Self | None:
        if table == "interventions":
            parts = [ScoreSweeps.plan(run, method).scores for method in _methods(run)]
            return cls(**run.names, table=table, parts=parts) if run.kind.interventions else None
        parts = probe_parts(run, *run.study.probe_metrics) + component_parts(run)
        if table == "floors":
            floors = cls(**run.names, table=table, parts=parts, metrics=_FLOORS)
            return floors if parts and run.kind.supervised else None
        shown = sorted(
            name for m in run.study.probe_metrics for name in [m, *_COMPANIONS.get(m, [])]
        )
        return cls(**run.names, table=table, parts=parts, metrics=shown)

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return [file for run in runs for file in tables(run, "probes", "floors", "interventions")]

    def run(self) -> None:
        scores = read_scores(part.path for part in self.parts)
        kept = (score for score in scores if self.metrics is None or score.metric in self.metrics)
        write_scores(self.draft(self.joined), kept)


@dataclass(frozen=True, kw_only=True)
class ListItems(FinalStage, name="items"):
    """Each test item's outcome in each cell."""

    items: File
    cells: list[tuple[str, Site, File]]  # By probe and cell.
    sweeps: list[tuple[str, File]]  # By method.

    table = Output(RUN + "/items.tsv.gz")

    @classmethod
    @once
    def plan(cls, run: Run) -> Self | None:
        if not run.kind.supervised:
            return None
        cells = judged_files(run)
        sweeps = [(name, file) for name in _methods(run) for file in Swept.plan(run, name).outcomes]
        rows = run.survey.items["test"] * (
            len(cells) + sum(len(run.scope(m).cells()) for m in run.interventions)
        )
        items, needs = Tokenise.plan(run).items, Needs.reading(rows // 10)
        return cls(**run.names, items=items, cells=cells, sweeps=sweeps, needs=needs)

    def run(self) -> None:
        from probegrid.interventions.outcomes import Outcomes
        from probegrid.report.items import write_items
        from probegrid.tokens.items import Items

        probed = read_judged(self.cells)
        swept = ((method, Outcomes.load(file.path)) for method, file in self.sweeps)
        write_items(self.draft(self.table), Items.load(self.items.path), probed, swept)


@dataclass(frozen=True, kw_only=True)
class WriteProvenance(FinalStage, name="provenance"):
    """What a run's results were made from. `known` lacks what only the jobs can tell."""

    known: Provenance
    engine: File | None
    tables: list[File]

    provenance = Output(RUN + "/provenance.json")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return True

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        config, stimuli = run.config, run.origin.job
        remotes = [file.maker.remote for file in stimuli.made.values() if run.study.corpus]
        known = Provenance(
            study=run.study,
            model=NamedCheckpoint(**asdict(run.card.checkpoint), name=run.card.name),
            settings=Arithmetic(
                config.precision, run.model.tolerance, config.cache_dtype, run.model.stop
            ),
            inputs={remote.url: remote.sha256 or remote.git_blob for remote in remotes}
            | {str(file.path): file.key for file in stimuli.made.values() if not remotes}
            | stimuli.hashes,
            stand_in=run.origin.note,
        )
        stages = [stage for stage in (Join, ListItems, Judge, FitTimes) if stage.serves(run)]
        made = [file for stage in stages for file in stage.finals([run])]
        return cls(**run.names, known=known, engine=EngineSetup.plan(run).choice, tables=made)

    def run(self) -> None:
        engine = json.loads(self.engine.path.read_bytes())["engine"] if self.engine else "general"
        used = versions([*filter(None, [self.engine]), *self.tables])
        packages = {name: ", ".join(known) for name, known in used.items()}
        found = {"engine": engine, "packages": packages, "key": self.key}
        found["devices"] = devices(self.tables)
        text = self.known.model_copy(update=found).model_dump_json(indent=1)
        self.draft(self.provenance).write_text(text + "\n", encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class Gather(Stage, name="gather"):
    """Every score of the config, in one table."""

    tables: list[tuple[str, str, File]]  # By study and model.

    scores = Output(RESULTS + "/scores.tsv")

    @classmethod
    def serves(cls, run: Run) -> bool:
        return True

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        listed = [(run, table) for run in runs for table in tables(run, "probes", "interventions")]
        return cls(tables=[(run.study.name, run.card.name, table) for run, table in listed]).outputs

    def run(self) -> None:
        read = ((study, model, read_scores([file.path])) for study, model, file in self.tables)
        rows = ((study, model, *score) for study, model, scores in read for score in scores)
        write_table(self.draft(self.scores), ("study", "model", *Score._fields), rows)


def tables(run: Run, *names: str) -> list[File]:
    """Those of the named tidy tables that the run has. A behaviour study has one for all."""
    if run.kind.behavioural:
        return [(Judge if run.kind.has_suites else FitTimes).plan(run).scores]
    return [job.joined for name in names if (job := Join.plan(run, name))]


def _methods(run: Run) -> list[str]:
    return [UNTOUCHED, *run.interventions] if run.is_answered else []
