"""The sweep: a list of treatments over every test item, or over as many as it needs to."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from operator import or_

import numpy as np
import safer
import torch
from torch import Tensor

from probegrid.activations.cache import Cache
from probegrid.engines.engine import NOTHING_STORED, Engine, Stored
from probegrid.engines.passes import Readout, metrics_of
from probegrid.engines.treatments import Patch, Treatment
from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.stopping import Schedule
from probegrid.sites import ALL, NO_LAYER, Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.layout import Layout
from probegrid.tokens.rivals import Rivals
from probegrid.tokens.trials import Trial
from probegrid.usage import CLOCK, Progress

# A sweep can stop, and is saved, only between rounds.
_ROUND = 512
_SMALLEST_ROUND = 64
_EVERY_TRIAL = Schedule()


@dataclass(frozen=True)
class Task:
    """Trials, their answers, and the engine that runs them.

    An outcome that is `known`, from before a kill or an edit to the stimuli, is not computed again.
    A trial is recognised by its sentences, answers and donors, and by its item's `context`.
    """

    engine: Engine
    trials: Sequence[Trial]
    key: AnswerKey
    stored: Stored = NOTHING_STORED
    known: Sequence[Outcomes] = ()
    context: Sequence[Callable[[int], object]] = ()  # What else a method is given, by item.
    patched: bool = True  # Whether the untouched outcomes are to be compared with patched ones.

    def content(self, treatments: Iterable[Treatment] = ()) -> np.ndarray:
        """Returns the hash [trial] by which each trial is known."""
        donors = dict.fromkeys(
            patch.donor for treatment in treatments for patch in treatment if patch.donor
        )
        answers = cache(lambda choice: _hash(self.key.sets[choice]))

        def described(trial: Trial) -> list[object]:
            given = [answers(choice) for choice in self.key.choices[trial.item]]
            others = [side for donor in donors if (side := donor(trial)) is not trial.twin]
            return [trial.own, trial.twin, given, others, [f(trial.item) for f in self.context]]

        return np.array([_hash(described(trial)) for trial in self.trials], dtype="S16")


def _hash(value: object) -> bytes:
    return hashlib.blake2b(repr(value).encode(errors="surrogatepass"), digest_size=16).digest()


def stored_in(cache: Cache, layout: Layout) -> Stored:
    """Offers an engine the whole sentences that one layer's cache holds."""
    readers = {Site.at(int(cache.file.attrs["layer"])): cache.states}
    return Stored(layout.whole_sentences(), readers, layout.lead())


def run_baseline(task: Task) -> Outcomes:
    """Returns the outcomes of the untouched model, with no cell."""
    outcomes = unscored(task, {}, np.zeros((len(task.trials), 2 + len(metrics_of(task.key)))))
    logs, _ = outcomes.recalled(task.known)
    if len(new := np.flatnonzero(np.isnan(logs[:, 0]))):
        work = partial(task.engine.untouched, key=task.key, stored=task.stored)
        work = work if task.patched else partial(task.engine.predicted, key=task.key)
        with torch.inference_mode():
            logs[new] = in_rounds([task.trials[index] for index in new.tolist()], work)
    return replace(outcomes, before=logs)


def with_full_swap(task: Task, baseline: Outcomes) -> Outcomes:
    """Returns the untouched outcomes with one cell: that of reading each twin's sentence."""

    def swapped(new: np.ndarray) -> np.ndarray:
        turned = [
            Trial(trial.item, trial.twin, trial.own) for trial in (task.trials[i] for i in new)
        ]
        return run_baseline(replace(task, trials=turned, known=())).before[None]

    return completed(task, unscored(task, {Site(ALL, NO_LAYER): ()}, baseline.before), swapped)


def with_preferred(
    task: Task, baseline: Outcomes, labels: Sequence[str], rivals: Rivals
) -> Outcomes:
    """Returns the untouched outcomes with the label of each trial's likeliest answer."""
    names = rivals.labels or labels
    given = np.array([[trial.own.label, trial.twin.label] for trial in task.trials])
    logs = [baseline.before]
    if rivals.keys:
        given = (given[:, :1] + np.arange(len(names))) % len(names)
        logs = [run_baseline(replace(task, key=key, known=())).before for key in rivals.keys]
    several = any(trial.own.answers[1:] or trial.twin.answers[1:] for trial in task.trials)
    if several:
        best = Readout(task.key.sets, task.key.choices, task.key.boundaries, likeliest=True)
        logs = [run_baseline(replace(task, key=best, known=())).before]
    odds = np.column_stack([np.zeros(len(given)), *(each[:, 1] - each[:, 0] for each in logs)])
    preferred = np.array(names)[given[np.arange(len(given)), odds.argmax(1)]]
    listed = (len(trial.own.answers) + len(trial.twin.answers) for trial in task.trials)
    return replace(baseline, preferred=preferred, options=np.array(max(given.shape[1], *listed)))


def completed(task: Task, outcomes: Outcomes, work: Callable[[np.ndarray], np.ndarray]) -> Outcomes:
    """Returns `outcomes` with every trial scored, those with no earlier outcome by `work`.

    It is given their indices, and returns their `after`.
    """
    before, after = outcomes.recalled(task.known)
    if len(new := np.flatnonzero(np.isnan(before[:, 0]))):
        after[:, new] = work(new)
    return replace(outcomes, after=after)


def in_rounds(
    trials: Sequence[Trial], work: Callable[[Sequence[Trial]], Tensor], axis: int = 0
) -> np.ndarray:
    """Returns `work`'s results on some trials at a time, joined along their `axis` of trials."""
    progress, parts = Progress(len(trials), "items"), []
    for start in range(0, len(trials), _ROUND):
        progress.update(start)
        with CLOCK.mathematics():
            parts.append(work(trials[start : start + _ROUND]).detach().cpu())
    return torch.cat(parts, axis).numpy()


def run_sweep(
    task: Task,
    treatments: Mapping[Site, Treatment],
    before: np.ndarray,
    schedule: Schedule = _EVERY_TRIAL,
) -> Outcomes:
    """Returns each trial's outcome under each named treatment, given the untouched [trial, 2]."""
    outcomes = unscored(task, treatments, before)
    outcomes = replace(outcomes, looks=np.array(len(schedule.rounds(outcomes.item) or ()) or 1))
    journal, progress = schedule.journal, Progress(len(task.trials), "items")
    if journal and journal.exists():
        task = replace(task, known=[*task.known, Outcomes.load(journal)])
    for done in CLOCK.steps(_score(task, [*treatments.values()], outcomes, schedule)):
        if journal:
            with safer.open(journal, "wb", temp_file=True) as file:
                np.savez(file, **vars(outcomes))
        progress.update(done)
    return outcomes


def unscored(task: Task, treatments: Mapping[Site, Treatment], before: np.ndarray) -> Outcomes:
    """Returns outcomes to be filled. A trial is eligible if it has tokens at one of the sites."""
    trials = task.trials
    known: dict[object, np.ndarray] = {}

    def has_tokens(patch: Patch) -> np.ndarray:
        alike = patch.site.region, patch.site.component, patch.donor
        if alike not in known:
            known[alike] = np.array([bool(patch.aligned(trial)[0]) for trial in trials])
        return known[alike]

    none = np.zeros(len(trials), dtype=bool)
    eligible = [reduce(or_, map(has_tokens, each), none) for each in treatments.values()]
    return Outcomes(
        sites=np.array([*treatments], dtype=str).reshape(-1, len(Site._fields)),
        item=np.array([trial.item for trial in trials]),
        sign=np.array([trial.sign for trial in trials]),
        eligible=np.array(eligible, dtype=bool).reshape(len(treatments), len(trials)),
        before=before,
        after=np.full((len(treatments), *before.shape), np.nan),
        measured=np.array([*metrics_of(task.key)], dtype=str),
        content=task.content(treatments.values()),
    )


def _by_length(task: Task, treatments: int) -> list[np.ndarray]:
    """The trials of each round, in a sweep that takes them all."""
    order = np.argsort([len(trial.own.context()) for trial in task.trials], kind="stable")
    # Fewer items a round in a deep model or a wide sweep, so that a killed job loses little.
    load = max(1, task.engine.blocks // 6) ** 2 * max(1, treatments // 16)
    # But a model that is read from disk for each round gets all that it can take at once.
    each = len(task.trials[0].own.context()) * min(max(1, treatments), 12)
    step = max(_SMALLEST_ROUND, _ROUND // load, task.engine.in_flight // each)
    return np.split(order, range(step, len(order), step))


def _score(
    task: Task, treatments: Sequence[Treatment], outcomes: Outcomes, schedule: Schedule
) -> Iterator[int]:
    """Fills `outcomes.after`. After each round that runs the model, it yields how many are done."""
    _, earlier = outcomes.recalled(task.known)
    open_, done = np.arange(len(treatments)), 0
    for chosen in schedule.rounds(outcomes.item) or _by_length(task, len(treatments)):
        done += len(chosen)
        if not len(open_ := open_[[schedule.is_open(outcomes, n) for n in open_.tolist()]]):
            return
        place = np.ix_(open_, chosen)
        outcomes.after[place] = earlier[place]
        missing = outcomes.eligible[place] & np.isnan(earlier[place][..., 0])
        if missing.any():
            cells, new = open_[missing.any(1)], chosen[missing.any(0)]
            trials, active = [task.trials[i] for i in new], [treatments[i] for i in cells]
            with torch.inference_mode():
                after, holds = task.engine.treated(trials, task.key, active, task.stored)
            logs = np.where(holds.cpu().numpy()[..., None], after.cpu(), outcomes.before[new])
            logs[~outcomes.eligible[np.ix_(cells, new)]] = np.nan
            outcomes.after[np.ix_(cells, new)] = logs
            yield done
