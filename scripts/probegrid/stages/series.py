"""The stages that set a study's models side by side: over training, and item by item."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING, Self

from probegrid.jobs.stage import RESULTS, File, Needs, Output, Stage, once, outputs_of
from probegrid.scores.tidy import Score, read_rows, read_scores, write_table
from probegrid.stages.behaviour import Surprisals
from probegrid.stages.figures import FigureStage
from probegrid.stages.interventions import Swept
from probegrid.stages.reading import FitTimes
from probegrid.stages.runs import Run
from probegrid.stages.tables import ListItems, tables
from probegrid.stages.verdicts import Claims, Decide
from probegrid.studies.series import Member

if TYPE_CHECKING:
    import pandas as pd

    from probegrid.verdicts.differences import Difference, ItemScores

_STUDY = RESULTS + "/{study}"


@dataclass(frozen=True, kw_only=True)
class StudyStage(Stage):
    """A stage with at most one job for a study, which reads several models' results."""

    study: str

    @classmethod
    def plan(cls, runs: tuple[Run, ...]) -> Self | None:
        """The job for one study's runs, or None if it has none."""
        raise NotImplementedError

    @classmethod
    def serves(cls, run: Run) -> bool:
        return run.trained

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return outputs_of(cls.plan(of_study) for of_study in by_study(runs).values())


@dataclass(frozen=True)
class MemberTables:
    """What one member of a series found."""

    series: str
    step: int | None
    model: str
    label: str
    scores: list[File]
    verdicts: list[File]
    claims: list[File]


@dataclass(frozen=True, kw_only=True)
class Series(StudyStage, name="series"):
    """The scores of a study's series by step, and what each step shows."""

    members: list[MemberTables]

    table = Output(_STUDY + "/series.tsv")
    milestones = Output(_STUDY + "/milestones.tsv")

    @classmethod
    @once
    def plan(cls, runs: tuple[Run, ...]) -> Self | None:
        members = [
            MemberTables(
                series=member.series,
                step=member.step,
                model=member.name,
                label=member.label,
                scores=tables(run, "probes", "interventions"),
                verdicts=[job.table] if (job := Decide.plan(run)) else [],
                claims=outputs_of([Claims.plan(run)]),
            )
            for run in runs
            if isinstance(member := run.model, Member)
        ]
        return cls(study=runs[0].study.name, members=members) if members else None

    def run(self) -> None:
        from probegrid.verdicts.claims import read_claims
        from probegrid.verdicts.milestones import Milestone, milestones
        from probegrid.verdicts.verdict import read_verdicts

        rows: list[tuple[object, ...]] = []
        found: list[Milestone] = []
        for member in self.members:
            place = member.series, "" if member.step is None else str(member.step), member.model
            scores = read_scores(file.path for file in member.scores)
            rows += [(*place, *score) for score in scores]
            verdicts = [row for file in member.verdicts for row in read_verdicts(file.path, None)]
            claims = read_claims(file.path for file in member.claims)
            found += milestones(Milestone(*place, member.label), scores, verdicts, claims)
        write_table(self.draft(self.table), ("series", "step", "model", *Score._fields), rows)
        filled = ([value if value == value else "" for value in row] for row in found)
        write_table(self.draft(self.milestones), Milestone._fields, filled)


@dataclass(frozen=True, kw_only=True)
class TrainingFigure(FigureStage, StudyStage, name="training_figure"):
    """When the behaviour appears, when the label is encoded, and when it is used."""

    milestones: File

    png = Output(_STUDY + "/figures/{figure}.png")
    pdf = Output(_STUDY + "/figures/{figure}.pdf")

    @classmethod
    @once
    def plan(cls, runs: tuple[Run, ...]) -> Self | None:
        if runs[0].kind.has_texts or not (series := Series.plan(runs)):
            return None
        fields = {"heading": series.study, "milestones": series.milestones}
        return cls.of(runs[0], "training", "training:training", **fields)

    def run(self) -> None:
        import pandas as pd

        from probegrid.verdicts.milestones import Milestone

        self.draw(pd.DataFrame(read_rows(self.milestones.path, Milestone)))


@dataclass(frozen=True)
class Compared:
    """One model's outcomes on each item. Only a behaviour study has a `scoring`."""

    outcomes: File
    blocks: int = 0
    series: str = ""
    scoring: str = ""
    items: File | None = None
    fitted: list[str] = field(default_factory=list)  # The probes, and the methods that learn.
    sweeps: list[File] = field(default_factory=list)  # If they may stop early.


@dataclass(frozen=True, kw_only=True)
class Differences(StudyStage, name="differences"):
    """The differences between a study's models, on the items that they share."""

    models: dict[str, Compared]
    pairs: list[tuple[str, str]]
    suites: File | None
    by_text: bool
    metrics: list[str]  # The study's own.

    table = Output(_STUDY + "/differences.tsv")

    @classmethod
    @once
    def plan(cls, runs: tuple[Run, ...]) -> Self | None:
        first, models = runs[0], {}
        for run in runs:
            series = run.model.series if isinstance(run.model, Member) else ""
            if run.kind.has_texts:
                fitted = FitTimes.plan(run)
                models[run.card.name] = Compared(fitted.fit, scoring=fitted.scoring)
            elif run.kind.has_suites:
                scored = Surprisals.plan(run)
                models[run.card.name] = Compared(scored.table, scoring=scored.scoring)
            elif listed := ListItems.plan(run):
                stops = run.model.tolerance or run.model.stop
                sweeps = [file for _, file in listed.sweeps if stops]
                learning = [m for m in run.interventions if Swept.plan(run, m).fitted]
                models[run.card.name] = Compared(
                    listed.table,
                    run.card.blocks,
                    series,
                    items=listed.items,
                    fitted=[*run.fitted, *learning],
                    sweeps=sweeps,
                )
        if len(models) < 2:
            return None
        cells = sum(len(first.scope(method).cells()) for method in first.interventions)
        cells += len(first.cells) * len(first.fitted)
        return cls(
            study=first.study.name,
            models=models,
            pairs=_pairs(runs),
            suites=first.origin.job.stimuli if first.kind.has_suites else None,
            by_text=first.study.kind != "pairs",
            metrics=[metric.name for metric in first.metrics],
            needs=Needs.reading(first.survey.items["test"] * max(1, cells) // 10),
        )

    def run(self) -> None:
        from probegrid.verdicts.differences import Difference

        if self.suites:
            rows = self._by_suite(self.suites)
        else:
            rows = (
                self._by_word() if any(m.scoring for m in self.models.values()) else self._by_cell()
            )
        write_table(self.draft(self.table), Difference._fields, rows)

    def _by_cell(self) -> "Iterator[Difference]":
        from probegrid.interventions.outcomes import Outcomes
        from probegrid.tokens.items import Items
        from probegrid.verdicts.differences import cell_differences, read_item_scores

        @lru_cache(8)
        def read(name: str) -> "ItemScores":
            given = self.models[name]
            assert given.items is not None
            looks = max((int(Outcomes.load(file.path).looks) for file in given.sweeps), default=1)
            settings = name, given.blocks, self.by_text, given.fitted, looks, self.metrics
            return read_item_scores(given.outcomes.path, Items.load(given.items.path), *settings)

        for model, other in self.pairs:
            one_series = self.models[model].series == self.models[other].series != ""
            yield from cell_differences(read(model), read(other), one_series)

    def _by_word(self) -> "Iterator[Difference]":
        from probegrid.behaviour.times import TimesFit
        from probegrid.verdicts.differences import gain_differences

        for names in self.pairs:
            method = "/".join(dict.fromkeys(self.models[name].scoring for name in names))
            fits = [TimesFit.load(self.models[name].outcomes.path) for name in names]
            yield from gain_differences(names, method, *fits)

    def _by_suite(self, stimuli: File) -> "Iterator[Difference]":
        import pandas as pd

        from probegrid.behaviour.accuracy import right_items
        from probegrid.behaviour.table import read_surprisals
        from probegrid.stimuli.suites.storage import read_parts
        from probegrid.verdicts.differences import suite_differences

        @lru_cache(8)
        def read(name: str) -> "dict[str, pd.Series]":
            suites = read_surprisals(self.models[name].outcomes.path, read_parts(stimuli.path))
            return {
                scored.suite.name: pd.Series(right_items(scored), [scored.units, scored.items])
                for scored in suites
                if scored.suite.predictions
            }

        for names in self.pairs:
            method = "/".join(dict.fromkeys(self.models[name].scoring for name in names))
            yield from suite_differences(names, method, [*map(read, names)])


def by_study(runs: Iterable[Run]) -> dict[str, tuple[Run, ...]]:
    """Each study's runs, less its untrained baselines."""
    found: dict[str, tuple[Run, ...]] = {}
    for run in runs:
        if run.trained:
            found[run.study.name] = (*found.get(run.study.name, ()), run)
    return found


def _pairs(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """Each model with those before it. A series would have too many pairs, so it has fewer.

    A member meets the one before it, and other series at its own step. The last meets all models.
    """
    models = [run.model for run in runs]
    last = {model.series: model.name for model in models if isinstance(model, Member)}
    ends = {model.name for model in models if not isinstance(model, Member)} | {*last.values()}
    pairs = []
    for (place, other), (later, model) in combinations(enumerate(models), 2):
        compared = {model.name, other.name} <= ends
        if isinstance(model, Member) and isinstance(other, Member):
            if model.series == other.series:
                compared = later == place + 1
            elif model.step is not None:
                compared |= model.step == other.step
        if compared:
            pairs.append((model.name, other.name))
    return pairs
