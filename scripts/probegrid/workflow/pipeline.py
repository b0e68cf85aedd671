"""What the Snakefile and its rules see. It is handed Snakemake's objects, and imports none."""

import logging
import os
import re
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from probegrid.config.files import read_config
from probegrid.config.loading import complete_config
from probegrid.errors import UserError
from probegrid.workflow import locks, stages
from probegrid.workflow.allotting import Allotter
from probegrid.workflow.freshness import Freshness
from probegrid.workflow.leftovers import OUTDATED, set_aside
from probegrid.workflow.plan import Planned
from probegrid.workflow.planning import make_plan
from probegrid.workflow.screen import hide_commands
from probegrid.workflow.stages import Stage
from probegrid.workflow.targets import named_targets

# Snakemake reruns a job whose command changes, so what may vary comes from the environment.
COMMAND = (
    '"$PROBEGRID_PYTHON" "$PROBEGRID_JOB" {params.spec:q} '
    "--log {log:q} --inputs {input:q} --outputs {output:q}"
)
_MOST_CAUSES = 10


class Pipeline:
    """A fault in the config or the data ends the process here, with one message."""

    def __init__(
        self, workflow: Any, config: Mapping[str, Any], root: Path, ancient: Callable[[str], Any]
    ) -> None:
        self._workflow, self._ancient, self._started = workflow, ancient, time.time()
        if workflow.remote_exec:  # A node parses the Snakefile again, and must not ask the hub.
            os.environ["HF_HUB_OFFLINE"] = "1"
        try:
            self.config = complete_config(*_given(workflow, config, root))
            self.plan, self.results = make_plan(self.config)
        except UserError as error:
            print(f"Error: {error}", file=sys.stderr)
            raise SystemExit(1) from None
        self._freshness = Freshness(workflow)
        logging.getLogger("snakemake.logging").addFilter(hide_commands)
        self.targets = named_targets(self.plan)
        allotter = Allotter(workflow, self.plan, self.config["device"], self._job)
        self.threads, self.resources = allotter.threads, allotter.resources
        self.group = allotter.group
        self.conda = str(root / "envs/probegrid.yaml")
        methods = {str(method) for method in workflow.deployment_settings.deployment_method}
        os.environ.update(
            PROBEGRID_PYTHON="python" if "conda" in methods else sys.executable,
            PROBEGRID_JOB=str(root / "scripts/run_job.py"),
            PROBEGRID_LIBRARY=str(Path(__file__).parents[2]),
            PROBEGRID_OWNER=str(os.getpid()),
            PROBEGRID_DEVICE=self.config["device"],
            PROBEGRID_BATCH_SIZE=str(self.config["batch_size"] or ""),
            PROBEGRID_CORPORA=self.config["corpora"] or "",
        )
        if workflow.is_main_process:
            locks.take_over()

    @property
    def extractions(self) -> dict[int, tuple[str, list[str]]]:
        """By depth: a pattern for the models of that depth, and their caches' paths."""
        cards = {own.run.card.name: own.run.card for own in self.results}.values()
        return {
            card.blocks: (
                "|".join(re.escape(other.name) for other in cards if other.blocks == card.blocks),
                stages.caches(card.blocks),
            )
            for card in cards
        }

    def inputs(self, stage: Stage) -> Callable[[Any], list[Any]]:
        """Users' files are judged by their hashes, which are in the keys, and not by time."""
        return lambda wildcards: [
            path if self.plan.makes(path) else self._ancient(path)
            for path in self._freshness.inputs(self._job(stage, wildcards))
        ]

    def everything(self, wildcards: Any) -> list[str]:
        """Caches may be absent, but users read them, so none is left from another config."""
        extractions = self.plan.jobs[stages.EXTRACT].values()
        outdated = [path for job in extractions for path in self._freshness.outdated(job)]
        return [*self.plan.finals, *outdated]

    def spec(self, stage: Stage) -> Callable[[Any], str]:
        return lambda wildcards: self._job(stage, wildcards).spec

    def tidy(self) -> None:
        if moved := set_aside(self.plan, self._freshness.is_recorded):
            print(
                f"The config no longer makes {len(moved)} of the results, such as {moved[0]}. "
                f"They are now in {OUTDATED}.",
                file=sys.stderr,
            )

    def say_where(self) -> None:
        """The warnings first, since the jobs' own have scrolled away or were on another host."""
        for path in map(Path, self.plan.finals):
            if path.name == "warnings.txt" and path.exists():
                for text in path.read_text(encoding="utf-8").splitlines():
                    print(f"Warning for {path.parent}: {text}", file=sys.stderr)
        folders = {Path(path).parent for path in self.plan.finals if path.endswith(".png")}
        lines = [f"  {own.absolute()}" for own in sorted(folders) if any(own.glob("*.png"))]
        if lines:
            print("The figures are in:", *lines, sep="\n", file=sys.stderr)
        for name in ("scores.tsv", "report.html"):
            if (path := Path(stages.RESULTS, name).absolute()).exists():
                print(f"See also {path}", file=sys.stderr)

    def say_why(self) -> None:
        """The causes again, since they may have scrolled away or been printed on another host."""
        causes = [
            f"{line[len('ERROR ') :]}\n  (log: {log})"
            for log in sorted(Path(stages.RESULTS, "_logs").rglob("*.log"))
            if log.stat().st_mtime >= self._started
            for line in log.read_text(encoding="utf-8", errors="replace").splitlines()
            if line.startswith("ERROR ")
        ]
        for cause in causes[:_MOST_CAUSES]:
            print(f"Error in {cause}", file=sys.stderr)

    def _job(self, stage: Stage, wildcards: Any) -> Planned:
        values = tuple(wildcards[name] for name in stage.names)
        if job := self.plan.jobs.get(stage, {}).get(values):
            return job
        print(
            f"Error: the config has no {stage.name} job for {'/'.join(values)}. Add it to the "
            "config, or choose a target from `snakemake --list-target-rules`.",
            file=sys.stderr,
        )
        raise SystemExit(1)


def _given(workflow: Any, config: Mapping[str, Any], root: Path) -> tuple[dict[str, Any], str]:
    """The config and its name. `config.yaml` is read unless the studies are given another way."""
    files = [Path(path) for path in workflow.overwrite_configfiles]
    for path in files:
        read_config(path)
    names = ", ".join(os.path.relpath(path) for path in files) or "The config"
    if "studies" in config:
        return dict(config), names
    default = next(path for path in (Path("config.yaml"), root / "config.yaml") if path.exists())
    return read_config(default) | dict(config), names if config else str(default)
