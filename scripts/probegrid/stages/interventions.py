"""The stages that edit a model's states and score its answers."""

from dataclasses import dataclass
from typing import Any, Self

from probegrid.config.registry import INTERVENTIONS
from probegrid.scores.tidy import UNTOUCHED, write_scores
from probegrid.stages.activations import Extract, Tokenise
from probegrid.stages.models import TOKENS_PER_WORD, EngineSetup, running
from probegrid.stages.probes import FitProbe
from probegrid.tokens.answers import AnswerKey, answer_key
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import load_trials
from probegrid.tokens.twins import check_trials
from probegrid.usage import CLOCK
from probegrid.workflow.runs import Run
from probegrid.workflow.stage import RUN, Code, File, Needs, Output, RunStage, once

# In paths, the study's own answers, as opposed to those of a control.
_OWN = "study"
# Training a direction costs about as much as scoring this many items.
_TRAINING_ITEMS = 4000


@dataclass(frozen=True, kw_only=True)
class SpellAnswers(RunStage, name="answers"):
    """Each trial's right and wrong answers, in one model's tokens."""

    answer_set: str
    words: str | dict[str, list[str]]
    seed: int
    spacing: str
    items: File
    trials: File
    tokenizer: File

    measures = True
    answers = Output(RUN + "/tokens/answers.{answer_set}.json")

    @classmethod
    @once
    def plan(cls, run: Run, answer_set: str) -> Self:
        tokens = Tokenise.plan(run)
        return cls(
            **run.names,
            answer_set=answer_set,
            words=run.study.answers if answer_set == _OWN else answer_set,
            seed=run.study.seed,
            spacing=run.study.spacing,
            items=tokens.items,
            trials=tokens.trials,
            tokenizer=tokens.tokenizer,
        )

    def run(self) -> None:
        splits = load_trials(self.trials.path).values()
        # With folds, the training trials are test trials too.
        trials = list({trial.item: trial for split in splits for trial in split}.values())
        items, tokenizer = Items.load(self.items.path), Tokenizer.load(self.tokenizer.path)
        check_trials(trials, items)
        key = answer_key(self.words, trials, items.labels, tokenizer, self.seed, self.spacing)
        key.save(self.draft(self.answers))


@dataclass(frozen=True, kw_only=True)
class PatchStage(RunStage):
    """A stage that runs the model on from one layer's cache."""

    layer: int
    cache: File
    layout: File
    trials: File
    answers: File
    engine: EngineSetup

    @classmethod
    def at(cls, run: Run, layer: int, answers: str, **own: Any) -> Self:
        """The job for one layer of a run, with its stage's `own` fields."""
        return cls(
            **run.names,
            layer=layer,
            cache=Extract.plan(run).outputs[layer],
            layout=Tokenise.plan(run).layout,
            trials=Tokenise.plan(run).trials,
            answers=SpellAnswers.plan(run, answers).answers,
            engine=EngineSetup.plan(run),
            **own,
        )


@dataclass(frozen=True, kw_only=True)
class Baseline(PatchStage, name="baseline"):
    """Each test item's outcome under the untouched model."""

    answer_set: str

    outcomes = Output(RUN + "/sweeps/untouched.{answer_set}.npz")

    @classmethod
    @once
    def plan(cls, run: Run, answer_set: str) -> Self:
        needs = running(run, _tokens(run))
        return cls.at(run, run.card.blocks, answer_set, answer_set=answer_set, needs=needs)

    def run(self) -> None:
        from probegrid.activations.cache import open_cache
        from probegrid.interventions.sweep import Task, run_baseline, stored_in

        trials, key = load_trials(self.trials.path), AnswerKey.load(self.answers.path)
        with open_cache(self.cache.path, self.layer, self.cache.key) as cache:
            stored = stored_in(cache, Layout.load(self.layout.path))
            outcomes = run_baseline(Task(self.engine.start(), trials["test"], key, stored))
        outcomes.save(self.draft(self.outcomes))


@dataclass(frozen=True, kw_only=True)
class Sweep(PatchStage, name="sweep"):
    """Each test item's outcome under one intervention at one layer, in every region."""

    method: str
    intervention: Code
    trains: bool
    regions: list[str]
    seed: int
    tolerance: float | None
    items: File
    baseline: File
    probes: list[File]  # By region, if the intervention needs them.

    outcomes = Output(RUN + "/sweeps/{method}/{layer}.npz")

    @classmethod
    @once
    def plan(cls, run: Run, method: str, layer: int) -> Self:
        entry = INTERVENTIONS[method]
        probed = run.reachable if entry.uses_probe else []
        trainings = (run.study.folds or 1) if entry.trains else 0
        tokens = _tokens(run, trainings * _TRAINING_ITEMS) * len(run.reachable)
        return cls.at(
            run,
            layer,
            entry.answers or _OWN,
            method=method,
            intervention=Code.of(entry.code),
            trains=entry.trains,
            regions=run.reachable,
            seed=run.study.seed,
            tolerance=run.model.tolerance,
            items=Tokenise.plan(run).items,
            baseline=Baseline.plan(run, entry.answers or _OWN).outcomes,
            probes=[FitProbe.plan(run, "linear", region, layer).probe for region in probed],
            needs=running(run, tokens, 1 - layer / run.card.blocks),
        )

    def run(self) -> None:
        from probegrid.activations.cache import open_cache
        from probegrid.engines.treatments import Point, Site
        from probegrid.interventions.outcomes import Outcomes
        from probegrid.interventions.sweep import (
            Task,
            Training,
            fit_treatments,
            run_sweep,
            stored_in,
        )

        items, trials = Items.load(self.items.path), load_trials(self.trials.path)
        key, before = AnswerKey.load(self.answers.path), Outcomes.load(self.baseline.path).before
        sites = [Site(Point(self.layer), region) for region in self.regions]
        probes = {site: file.path for site, file in zip(sites, self.probes, strict=False)}
        with open_cache(self.cache.path, self.layer, self.cache.key) as cache:
            stored = stored_in(cache, Layout.load(self.layout.path))
            engine = self.engine.start(gradients=self.trains)
            task = Task(engine, trials["train"], key, stored)
            training = Training(task, items, cache, probes, self.seed)
            treatments = fit_treatments(self.intervention.load(), sites, training)
            if self.trains:  # It is scored by the engine that scored the baseline.
                del training, task, engine
                engine = self.engine.start()
            task = Task(engine, trials["test"], key, stored)
            outcomes = run_sweep(task, treatments, before, self.tolerance, self.seed, self.journal)
        outcomes.save(self.draft(self.outcomes))


@dataclass(frozen=True, kw_only=True)
class ScoreSweeps(RunStage, name="score"):
    """One intervention's scores with their intervals, or those of the untouched model."""

    method: str
    seed: int
    items: File
    outcomes: list[tuple[int | None, File]]  # By layer.

    scores = Output(RUN + "/sweeps/{method}.tsv")

    @classmethod
    @once
    def plan(cls, run: Run, method: str) -> Self:
        outcomes = list(outcome_files(run, method).items())
        return cls(
            **run.names,
            method=method,
            seed=run.study.seed,
            items=Tokenise.plan(run).items,
            outcomes=outcomes,
            needs=Needs.reading(run.survey.items["test"] * len(run.reachable) * len(outcomes), 100),
        )

    def run(self) -> None:
        from probegrid.interventions.outcomes import Outcomes, baseline_scores, cell_scores

        items = Items.load(self.items.path)
        if self.method == UNTOUCHED:
            scores = baseline_scores(Outcomes.load(self.outcomes[0][1].path), items, self.seed)
        else:
            layers = {layer or 0: Outcomes.load(file.path) for layer, file in self.outcomes}
            scores = cell_scores(self.method, layers, items, self.seed)
        with CLOCK.mathematics():
            rows = list(scores)
        write_scores(self.draft(self.scores), rows)


def swept(run: Run, method: str) -> dict[int, File]:
    """An intervention's outcomes by layer. It is empty if the run lacks that intervention."""
    layers = run.layers if method in run.interventions else []
    return {layer: Sweep.plan(run, method, layer).outcomes for layer in layers}


def outcome_files(run: Run, method: str) -> dict[int | None, File]:
    """`swept`, or the untouched model's outcomes, which have no layer."""
    if method == UNTOUCHED:
        return {None: Baseline.plan(run, _OWN).outcomes}
    return dict(swept(run, method).items())


def _tokens(run: Run, more_items: int = 0) -> float:
    # Answers of several tokens take several passes.
    passes = 1 if run.study.answers == "english_verb_number" else 3
    return (run.survey.items["test"] + more_items) * run.survey.words * TOKENS_PER_WORD * passes
