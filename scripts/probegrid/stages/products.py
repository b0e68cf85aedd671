"""The stage that writes the files that a method has of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from probegrid.interventions.outcomes import Outcomes
from probegrid.jobs.stage import RUN, File, Output, RunStage, once
from probegrid.stages.interventions import Sweep
from probegrid.stages.runs import Run


@dataclass(frozen=True, kw_only=True)
class Publish(RunStage, name="publish"):
    """One of a method's own files, from the job that made its outcomes."""

    product: str
    outcomes: File

    file = Output(RUN + "/{product}")

    @classmethod
    @once
    def plan(cls, run: Run, method: str) -> dict[str, Self]:
        """The job of each of a method's files, by its name."""
        products = run.products(method)
        return {
            name: cls(
                **run.names,
                product=str(PurePosixPath(products.folder, name)),
                outcomes=Sweep.plan(run, method, None).outcomes,
            )
            for name in products.files
        }

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return [f for run in runs for m in run.interventions for f in files_of(run, m).values()]

    def run(self) -> None:
        text = Outcomes.load(self.outcomes.path).file(self.file.path.name)
        self.draft(self.file).write_text(text, encoding="utf-8", newline="")


def files_of(run: Run | None, method: str) -> dict[str, File]:
    """A method's own files by name, if the run has that method."""
    jobs = Publish.plan(run, method) if run and method in run.interventions else {}
    return {name: job.file for name, job in jobs.items()}
