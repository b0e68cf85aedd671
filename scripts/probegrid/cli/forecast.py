"""How much of a run is done, and how long the rest will take."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from probegrid.jobs.stage import Stage
from probegrid.workflow.costs import job_seconds


@dataclass
class Work:
    """A job that has started. `done` is its own share, as far as it has told."""

    threads: int
    started: float
    seconds: float = 0
    done: float = 0


class Forecast:
    """The jobs of a run by number, and the `work` of those that have started."""

    def __init__(self, jobs: Mapping[int, Stage], started: float) -> None:
        self.jobs, self._started = jobs, started
        self.work: dict[int, Work] = {}
        # Each stage's own pace replaces this first guess as its jobs advance.
        self._guess = {number: job_seconds(job) for number, job in jobs.items()}

    def advance(self, number: int, done: float, now: float) -> None:
        """Notes that a job has got so far. It has ended at 1."""
        if (work := self.work[number]).done != done:
            work.done, work.seconds = done, now - work.started

    def share(self) -> float:
        """The share of the whole run that is done."""
        done = sum(self._guess[number] * work.done for number, work in self.work.items())
        return done / (sum(self._guess.values()) or 1)

    def stage(self) -> str:
        """The largest running job's stage and model, and its place among that stage's jobs."""
        running = [number for number, work in self.work.items() if work.done < 1]
        if not running:
            return ""
        job = self.jobs[max(running, key=self._guess.__getitem__)]
        alike = [number for number, other in self.jobs.items() if other.name == job.name]
        ended = sum(number in self.work and number not in running for number in alike)
        count = f" {ended + 1} of {len(alike)}" if len(alike) > 1 else ""
        return job.name + count + (f", {job.place['model']}" if "model" in job.place else "")

    def seconds_left(self, now: float) -> float | None:
        """The time left at the pace so far, or None while too little is done to tell."""
        guessed: Counter[str] = Counter()
        spent: Counter[str] = Counter()
        for number, work in self.work.items():
            if work.done and not (job := self.jobs[number]).local:
                for group in (job.name, f"runs a model: {job.needs.runs_model}"):
                    guessed.update({group: self._guess[number] * work.done})
                    spent.update({group: work.seconds * work.threads})
        if self.share() < 0.03 or not guessed:
            return None
        left = 0.0
        for number, job in self.jobs.items():
            groups = [g for g in (job.name, f"runs a model: {job.needs.runs_model}") if guessed[g]]
            whole = self._guess[number] * (spent[groups[0]] / guessed[groups[0]] if groups else 1)
            if (own := self.work.get(number)) and own.done < 1:
                since = (now - own.started - own.seconds) * own.threads
                left += max(0, whole * (1 - own.done) - since)
            elif not own:
                left += whole
        busy = sum(
            (work.seconds if work.done == 1 else now - work.started) * work.threads
            for work in self.work.values()
        )
        return left / max(1, busy / (now - self._started))
