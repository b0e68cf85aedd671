"""What each job asks of the machine or the cluster. None of it makes a result stale."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

from probegrid.workflow import stages
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.stages import Stage
from probegrid.workflow.submissions import Submissions, pack

# A CUDA context and its libraries, in the host's memory.
_CUDA_MB = 3000


class Allotter:
    """Gives the rules their `threads`, `resources` and `group`.

    Snakemake knows its executor only after parsing, so each is a function of the wildcards.
    """

    def __init__(
        self, workflow: Any, plan: Plan, device: str, job: Callable[[Stage, Any], Planned]
    ) -> None:
        self._workflow, self._plan, self._device, self._job = workflow, plan, device, job
        # A node is told `--cores all`, which is the whole node where Slurm confines no job.
        if workflow.remote_exec and (cpus := os.environ.get("SLURM_CPUS_PER_TASK")):
            workflow.register_resource("_cores", int(cpus))

    def threads(self, stage: Stage) -> Callable[[Any], int]:
        """On one machine sweeps run side by side, which wastes less than one wide job does."""

        def threads(wildcards: Any) -> int:
            needs, cores = self._job(stage, wildcards).needs, self._cores
            on_cluster = self._workflow.non_local_exec or self._workflow.remote_exec
            if stage in (stages.SWEEP, stages.BASELINE) and not on_cluster:
                on_gpu = self._device != "cpu" and shutil.which("nvidia-smi")
                return max(1, cores // 2 if on_gpu else cores // 4)
            return needs.threads_of(cores)

        return threads

    def resources(self, stage: Stage) -> dict[str, Callable[..., int]]:
        """Memory in MB and time in minutes, both doubled on each retry."""
        runs_model = any(job.needs.runs_model for job in self._plan.jobs.get(stage, {}).values())
        on_gpu = runs_model and self._device.startswith("cuda")

        def memory(wildcards: Any, attempt: int) -> int:
            first = self._job(stage, wildcards).needs.memory_mb + (_CUDA_MB if on_gpu else 0)
            return first * 2 ** (attempt - 1)

        def runtime(wildcards: Any, attempt: int, threads: int) -> int:
            return self._job(stage, wildcards).needs.minutes(threads) * 2 ** (attempt - 1)

        asked: dict[str, Callable[..., int]] = {"mem_mb": memory, "runtime": runtime}
        return asked | ({"gpu": lambda wildcards: 1} if on_gpu else {})

    def group(self, stage: Stage) -> Callable[[Any], str | None]:
        """The job's submission.

        A profile's `groups` and `group-components` will not do. Slurm's executor does not hand them
        on to the node, which then starts the members one at a time, each with its own Snakemake.
        """

        def group(wildcards: Any) -> str | None:
            if not self._workflow.non_local_exec:
                return None
            # A node is given one submission's jobs, and need not work out which that was.
            values = tuple(wildcards[name] for name in stage.names)
            name = "node" if self._workflow.remote_exec else self._submissions[stage, values]
            # Snakemake would split a group into the parts that files connect.
            settings = self._workflow.group_settings
            if name not in settings.group_components:
                settings.group_components = {**settings.group_components, name: sys.maxsize}
            return name

        return group

    @cached_property
    def _submissions(self) -> Submissions:
        return pack(self._plan, self._cores)

    @property
    def _cores(self) -> int:
        cores = self._workflow.resource_settings.cores
        if self._workflow.non_local_exec and cores in (None, sys.maxsize):
            sys.exit(
                "Error: a cluster run needs the most CPUs that one submission may ask for. "
                "Add `--profile profiles/slurm`, or a number, as in `--cores 8`."
            )
        return cores or 1
