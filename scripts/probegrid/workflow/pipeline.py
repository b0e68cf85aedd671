"""What the Snakefile and its rules call. No other module touches Snakemake's objects.

Snakemake schedules, and the keys decide what is stale. A stale job is given a spec that has just
been written, which is newer than its outputs, so Snakemake runs it. A job that is up to date is
given no inputs, so nothing above it can make it run again, be it a touched file or a deleted
cache, and a run with little to do builds a small graph.
"""

import logging
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from snakemake.common import NOTHING_TO_BE_DONE_MSG  # type: ignore[import-untyped]

from probegrid import devices
from probegrid.config.files import read_config
from probegrid.errors import UserError, refuse_windows
from probegrid.jobs.records import is_current
from probegrid.jobs.stage import Stage
from probegrid.models.memory import LIMIT, free_mb
from probegrid.stages.report import TEMPLATES
from probegrid.studies.defaults import complete_config
from probegrid.workflow import costs, folder
from probegrid.workflow.job import spec_path, write_spec
from probegrid.workflow.plan import Plan
from probegrid.workflow.servers import start_servers
from probegrid.workflow.submissions import pack

# With any of these, Snakemake may run a job that is up to date, or must find the jobs above it.
_CHOOSING = ("forceall", "forcerun", "forcetargets", "until", "omit_from", "allowed_rules")
# A CUDA context and its libraries, in the host's memory.
_CUDA_MB = 3000
# The GPUs of this machine. A submission to a cluster has one job at a time on all of its own.
_GPUS = "local_gpus"
# By default a thread with no work spins for milliseconds. On a busy machine it then takes the core
# from the thread that it waits for. These are for GNU's OpenMP, LLVM's and Intel's, and OpenBLAS.
_PATIENT_THREADS = {"GOMP_SPINCOUNT": "1000", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}


def command(stage: type[Stage]) -> str:
    """A rule's shell command, which calls the stage's `run`.

    Snakemake reruns a job whose command changes, so paths that may vary are in the environment.
    """
    name = stage.import_name()
    return f'"$PROBEGRID_PYTHON" "$PROBEGRID_JOB" {name} {{input.spec:q}} {{log:q}}'


def caption(stage: type[Stage]) -> dict[str, Any]:
    """The arguments of `report`, which lists a stage's first output in `snakemake --report`."""
    wildcards, is_figure = stage.wildcards(), "png" in stage.declared
    result = "{figure}" if "figure" in wildcards else "models" if is_figure else stage.name
    suffix = next(iter(stage.declared.values())).patterns[0].rpartition(".")[2]
    return {
        "caption": str(TEMPLATES / ("figure.rst" if is_figure else f"{stage.name}.rst")),
        "category": "{study}" if "study" in wildcards else "Summary",
        "subcategory": "{model}" if "model" in wildcards else "All models",
        "labels": {"result": result, "kind": "figure" if is_figure else suffix},
    }


@contextmanager
def _one_message() -> Iterator[None]:
    """Ends the process on a user's fault, which Snakemake would show with a traceback."""
    try:
        yield
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(1) from None


class Pipeline:
    """The plan of the config, and each rule's inputs and resources as functions of wildcards."""

    latest: ClassVar["Pipeline"]  # For the progress display, which is in Snakemake's process.

    def __init__(
        self, workflow: Any, config: Mapping[str, Any], root: Path, ancient: Callable[[str], Any]
    ) -> None:
        with _one_message():
            refuse_windows()
        self._workflow, self._ancient, self._started = workflow, ancient, time.time()
        self._scheduled: dict[str, Stage] = {}
        self._locks: list[Any] = []
        self.due: dict[int, Stage] = {}  # The jobs that the run began with, by Snakemake's numbers.
        if workflow.remote_exec:  # A node parses the Snakefile again, and must not ask the hub.
            os.environ["HF_HUB_OFFLINE"] = "1"
            # It is told `--cores all`, which is the whole node where Slurm confines no job.
            if cpus := os.environ.get("SLURM_CPUS_PER_TASK"):
                workflow.register_resource("_cores", int(cpus))
        given = None if workflow.remote_exec else workflow.global_resources.get("mem_mb").value
        # Snakemake does not say yet where the jobs will run, but only a cluster needs `--jobs`.
        on_cluster = workflow.remote_exec or workflow.resource_settings.nodes is not None
        self._memory_mb: int = given or (sys.maxsize if on_cluster else free_mb())
        os.environ[LIMIT] = str(self._memory_mb)
        if not on_cluster:
            workflow.register_resource("mem_mb", self._memory_mb)
        with _one_message():
            self.config = complete_config(*_given(workflow, config, root))
            self.plan = Plan(self.config)
            if given:
                costs.check_memory_limit(self.plan, given)
        Pipeline.latest = self
        device, self._refusal = self.config.device, ""
        self._expects_gpus = device != "cpu" and (device != "auto" or devices.has_driver())
        if self._expects_gpus:
            workflow.register_resource(_GPUS, 1)
            workflow.resource_scopes.update({_GPUS: "local"})
        for name, value in _PATIENT_THREADS.items():
            os.environ.setdefault(name, value)
        self.conda = str(root / "envs/probegrid.yaml")
        methods = {str(method) for method in workflow.deployment_settings.deployment_method}
        os.environ.update(
            PROBEGRID_PYTHON="python" if "conda" in methods else sys.executable,
            PROBEGRID_JOB=str(root / "scripts/run_job.py"),
            PROBEGRID_LIBRARY=str(Path(__file__).parents[2]),
            PROBEGRID_OWNER=str(os.getpid()),
            PROBEGRID_SERVERS="",
        )

    def depths(self) -> dict[int, str]:
        """For each number of blocks, a pattern that matches the names of the models with it."""
        names: dict[int, dict[str, None]] = {}
        for run in self.plan.runs:
            names.setdefault(run.card.blocks, {})[re.escape(run.card.name)] = None
        return {blocks: "|".join(of_depth) for blocks, of_depth in names.items()}

    def studies_of(self, stage: type[Stage]) -> str:
        """A pattern that matches the names of the studies that a stage serves."""
        names = {re.escape(run.study.name) for run in self.plan.runs if stage.serves(run)}
        return "|".join(sorted(names)) or "(?!)"

    def values_of(self, stage: type[Stage], wildcard: str) -> str:
        """A pattern that matches what a wildcard is in a stage's jobs."""
        jobs = (job for job in self.plan.jobs.values() if type(job) is stage)
        return "|".join(sorted({re.escape(job.place[wildcard]) for job in jobs})) or "(?!)"

    def everything(self, wildcards: Any) -> list[str]:
        """The files that a run with no target brings up to date."""
        return [str(file.path) for file in folder.wanted(self.plan)]

    def reads(self, stage: type[Stage], *roles: str) -> dict[str, Callable[[Any], list[Any]]]:
        """A rule's inputs: its spec, and the files in each of the stage's fields `roles`."""

        def spec(wildcards: Any) -> list[Any]:
            job = self._job(stage, wildcards)
            if job.title not in self._shown:
                return []
            self._scheduled[job.title], path = job, str(spec_path(job))
            self._gpus_of(job)  # The scheduler must know the GPUs by the time that it is made.
            return [path if self._shown[job.title] else self._ancient(path)]

        def files(wildcards: Any) -> list[Any]:
            job = self._job(stage, wildcards)
            assert job.inputs.keys() <= {*roles}, f"Name {[*job.inputs]} in the rule of {job.name}."
            shown = roles if job.title in self._shown else ()
            return [str(file.path) for role in shown for file in job.inputs.get(role, [])]

        return {"spec": spec, "files": files}

    @cached_property
    def _shown(self) -> dict[str, bool]:
        """By title, the jobs that show Snakemake their inputs, and whether each is stale.

        It writes all their specs at once, before Snakemake notes which files that folder has.
        """
        workflow, settings = self._workflow, self._workflow.dag_settings
        if not workflow.is_main_process:  # A node is told what to run.
            return {job.title: False for job in self.plan.jobs.values()}
        shows_all = (
            workflow.executor_plugin is None  # For a report, or a drawing of the graph.
            or any(getattr(settings, option) for option in _CHOOSING)
            or {str(trigger) for trigger in settings.rerun_triggers} != {"mtime"}
            or not workflow.execution_settings.ignore_incomplete
        )
        if workflow.executor_plugin is not None and not workflow.dryrun:
            if workflow.execution_settings.no_hooks:
                self._record_plan()
            else:
                logging.getLogger("snakemake.logging").addFilter(self._notice_idle_run)
        shown = {}
        for job in self.plan.jobs.values():
            present = [file for file in job.outputs if file.path.exists()]
            stale = [file.path for file in present if not is_current(file)]
            if shows_all or stale or len(present) < len(job.outputs):
                shown[job.title] = bool(stale)
                write_spec(job)
            # Hosts' clocks differ, and some file systems count in whole seconds.
            for path in (file.path for file in present):
                too_new = path.stat().st_mtime > self._started - (2 if path in stale else -2)
                if too_new and not folder.is_locked(folder.owner_of(job)):
                    os.utime(path, (self._started - 2,) * 2)
        return shown

    def _notice_idle_run(self, record: logging.LogRecord) -> bool:
        """A run with nothing to do calls no hook, and only this line of its log tells."""
        if record.msg == NOTHING_TO_BE_DONE_MSG:
            self._record_plan()
        return True

    def _record_plan(self) -> None:
        folder.record_plan(self.plan, held=self._scheduled.values() if self._locks else ())

    def threads(self, stage: type[Stage], side_by_side: bool = False) -> Callable[[Any], int]:
        """A rule's threads. On one machine, narrow jobs side by side waste less than one wide."""

        def threads(wildcards: Any) -> int:
            job = self._job(stage, wildcards)
            if not (self._is_local and job.needs.runs_model):
                return job.needs.threads_of(self._cores)
            if taken := self._gpus_of(job):
                return max(1, min(4, self._cores * taken // len(self._gpus)))
            wanted = min(self._cores // (4 if side_by_side else 1), job.needs.useful_threads)
            fit = max(1, self._memory_mb // job.needs.memory_mb)
            return max(1, wanted, self._cores // fit)

        return threads

    def resources(self, stage: type[Stage]) -> dict[str, Callable[..., int]]:
        """A rule's memory in MB and time in minutes, both doubled on each retry, and its GPU."""
        runs = any(job.needs.runs_model for job in self.plan.jobs.values() if type(job) is stage)
        on_gpu = runs and self.config.device.startswith("cuda")

        def memory(wildcards: Any, attempt: int) -> int:
            first = self._job(stage, wildcards).needs.memory_mb + (_CUDA_MB if on_gpu else 0)
            return first * 2 ** (attempt - 1)

        def runtime(wildcards: Any, attempt: int, threads: int) -> int:
            return self._job(stage, wildcards).needs.minutes(threads) * 2 ** (attempt - 1)

        asked: dict[str, Callable[..., int]] = {"mem_mb": memory, "runtime": runtime}
        if runs and self._expects_gpus:
            asked[_GPUS] = lambda wildcards: self._gpus_of(self._job(stage, wildcards))
        if on_gpu:  # Left to itself, Slurm may find a job's several GPUs on several nodes.
            asked |= dict.fromkeys(("gpu", "nodes"), lambda wildcards: 1)
        return asked

    def group(self, stage: type[Stage]) -> Callable[[Any], str | None]:
        """A rule's submission to a cluster.

        A profile's `groups` and `group-components` will not do. Slurm's executor does not hand them
        on to the node, which then starts the members one at a time, each with its own Snakemake.
        """

        def group(wildcards: Any) -> str | None:
            if not self._workflow.non_local_exec:
                return None
            # A node is given one submission's jobs, and need not work out which that was.
            title = self._job(stage, wildcards).title
            name = "node" if self._workflow.remote_exec else self._submissions[title]
            # Snakemake would split a group into the parts that files connect.
            settings = self._workflow.group_settings
            if name not in settings.group_components:
                settings.group_components = {**settings.group_components, name: sys.maxsize}
            return name

        return group

    def start(self) -> None:
        """Locks what the run will write, sets aside what it no longer makes, and starts servers."""
        dag, files = self._workflow.dag, self.plan.files
        first = {dag.jobid(job): Path(job.output[0]) for job in dag.needrun_jobs() if job.output}
        self.due = {number: files[path].maker for number, path in first.items() if path in files}
        due = list(self.due.values())
        with _one_message():
            self._locks = folder.lock(self._scheduled.values())
            self._check_room(due)
        self._record_plan()
        workflow, forced = self._workflow, self._workflow.dag_settings
        folder.prepare(
            self.plan, due, bool(forced.forceall or forced.forcerun or forced.forcetargets)
        )
        # Under a limit on the rate of jobs, each job leaves a timer that wakes the scheduler every
        # second, until it takes a whole core. No option lifts the default, which is for clusters.
        rate = workflow.scheduling_settings.max_jobs_per_timespan
        if rate and (rate.max_jobs, rate.timespan) == (100, 1) and not workflow.non_local_exec:
            workflow.scheduler.job_rate_limiter = None
        elsewhere = workflow.non_local_exec or workflow.deployment_settings.deployment_method
        if sys.platform == "linux" and due and not elsewhere:
            os.environ["PROBEGRID_SERVERS"] = start_servers(due)

    def succeed(self) -> None:
        """Says where the results are."""
        folder.say_where(self.plan, self._workflow.dag_settings.targets)

    def fail(self) -> None:
        """Says why jobs failed."""
        folder.say_why(self._started)

    @property
    def terminated(self) -> bool:
        """Whether SIGTERM has ended the run."""
        return bool(getattr(self._workflow.scheduler, "_user_kill", None))

    @property
    def _is_local(self) -> bool:
        return not (self._workflow.non_local_exec or self._workflow.remote_exec)

    @cached_property
    def _gpus(self) -> list[devices.Gpu]:
        """This machine's, lent to the jobs. A refusal waits until a due job needs one."""
        try:
            gpus = [] if self._workflow.dryrun else devices.survey(self.config.device)
        except UserError as error:
            gpus, self._refusal = [], str(error)
        if gpus:
            self._gpu_locks = tempfile.TemporaryDirectory(prefix="probegrid-")
            devices.lend(gpus, Path(self._gpu_locks.name))
            self._workflow.register_resource(_GPUS, len(gpus))
        return gpus

    def _gpus_of(self, job: Stage) -> int:
        """How many GPUs a job keeps from the others, however few threads it is given."""
        if not (job.needs.runs_model and self._expects_gpus):
            return 0
        if not self._is_local:
            return int(self.config.device != "auto")
        if job.title not in self._scheduled or not self._gpus:
            return 0
        return len(devices.allot(job.needs.weights_mb, self._gpus))

    def _check_room(self, due: list[Stage]) -> None:
        """Refuses jobs that the disk, the memory or the device cannot take; names the device."""
        costs.check_disk(costs.disk_needs(self.plan, due))
        if not self._is_local:
            devices.check_cluster_device(self.config.device)
            return
        costs.check_free_memory(due, self._memory_mb)
        if any(job.needs.runs_model for job in due):
            named = [f"{gpu.device} ({gpu.name}, {gpu.free_mb:,} MB free)" for gpu in self._gpus]
            if self._refusal:
                raise UserError(self._refusal)
            if self._expects_gpus and not named:
                unseen = "This machine has a GPU's driver, but this build of torch finds no GPU."
                logging.getLogger("snakemake.logging").warning(unseen)
            print(f"Device: {', '.join(named) or 'cpu'}.", file=sys.stderr)

    @cached_property
    def _submissions(self) -> dict[str, str]:
        return pack(self.plan.jobs.values(), self._cores)

    @property
    def _cores(self) -> int:
        cores = self._workflow.resource_settings.cores
        if self._workflow.non_local_exec and cores in (None, sys.maxsize):
            sys.exit(
                "Error: a cluster run needs the most CPUs that one submission may ask for. "
                "Add `--profile profiles/slurm`, or a number, as in `--cores 8`."
            )
        return cores or 1

    def _job(self, stage: type[Stage], wildcards: Any) -> Stage:
        given = dict(wildcards.items())
        values = tuple(given[name] for name in stage.wildcards() if name in given)
        if job := self.plan.jobs.get((stage, values)):
            return job
        with _one_message():
            raise UserError(
                f"the config has no {stage.name} job for {'/'.join(values)}. Add it to the "
                "config, or choose a target from `snakemake --list-target-rules`."
            )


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
