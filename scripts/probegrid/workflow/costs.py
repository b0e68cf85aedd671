"""The disk, memory and time that some jobs will need, and the refusal of those that cannot fit."""

import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from probegrid.errors import UserError
from probegrid.jobs.records import is_current
from probegrid.jobs.stage import RESULTS, File, Stage
from probegrid.models.folder import has_weights, read_json, weight_files
from probegrid.stages.activations import Extract
from probegrid.stages.models import EngineSetup, FetchModel
from probegrid.stages.runs import Run
from probegrid.stages.stimuli import missing_downloads
from probegrid.stages.tables import ListItems
from probegrid.workflow.plan import Plan

_FLOPS_PER_CORE = 7e10
# A probe's count of work is a ceiling for clusters, and it mostly needs a twentieth.
_PROBES_SHARE = 1 / 20
_SECONDS_TO_START, _SECONDS_A_JOB, _SECONDS_A_FIGURE = 10, 0.35, 0.9
_BYTES_A_JOB, _BYTES_A_FIGURE, _BYTES_AN_OUTCOME = 30_000, 150_000, 50
# A job's memory allows this much for a cluster's processes and for batches that could be halved.
_SPARE_MB = 1200
_LONG_PROMPTS_MB = 200


def due_jobs(plan: Plan) -> list[Stage]:
    """The jobs that a run with no target would start. A missing cache alone starts none."""
    due: dict[str, Stage] = {}

    def visit(file: File) -> None:
        job: Stage = file.maker
        if job.title not in due and not (file.path.exists() and is_current(file)):
            due[job.title] = job
            for above in (above for files in job.inputs.values() for above in files):
                visit(above)

    for file in plan.finals:
        visit(file)
    return list(due.values())


def core_seconds(jobs: Sequence[Stage]) -> float:
    """About how long the jobs would take one CPU core, less any download."""
    return _SECONDS_TO_START + sum(map(job_seconds, jobs))


def job_seconds(job: Stage) -> float:
    """The same for one job. A download takes what the network allows, so it counts as short."""
    share = 0 if job.local else 1 if job.needs.runs_model else _PROBES_SHARE
    fixed = _SECONDS_A_JOB + _SECONDS_A_FIGURE * ("png" in job.declared)
    return fixed + share * job.needs.flops / _FLOPS_PER_CORE


def disk_needs(
    plan: Plan, jobs: Iterable[Stage], rows: Mapping[Run, int] | None = None
) -> Counter[Path]:
    """The bytes that the jobs add to `results/` and to the hub's cache.

    `rows` has each run's rows in a cache. Without it they are guessed, and on the low side.
    """
    runs = {(run.study.name, run.card.name): run for run in plan.runs}
    cards = {run.card.name: run.card for run in plan.runs}
    added, downloads = 0, {}
    for job in jobs:
        added += _BYTES_A_JOB + _BYTES_A_FIGURE * ("png" in job.declared)
        if isinstance(job, Extract):
            run = runs[job.study, job.model]
            values = (rows[run] if rows else _least_rows(run)) * job.width * len(job.outputs)
            # Extraction gives up its earlier caches if the disk cannot hold both.
            old = _size(file.path for file in job.outputs) or _size(job.shelf.glob("*/*.h5"))
            added += values * _width(job.dtype) - old - _size(job.scratch.glob("*.h5"))
        elif isinstance(job, ListItems):
            run = runs[job.study, job.model]
            cells = len(job.cells) + sum(len(run.scope(m).cells()) for m in run.interventions)
            added += _BYTES_AN_OUTCOME * cells * run.survey.items["test"]
        elif isinstance(job, FetchModel):
            whole = job.checkpoint.base or job.checkpoint
            if not (whole.local or has_weights(whole.folder())):
                config = read_json(whole.folder() / "config.json")
                stored = _width(config.get("dtype") or config.get("torch_dtype"))
                arrived = _size(weight_files(whole.folder()))
                downloads[whole.folder()] = max(0, cards[job.model].parameters * stored - arrived)
    needs = Counter({Path(RESULTS): added})
    for folder, size in downloads.items():
        needs[folder.parents[2]] += size
    return needs


def free_bytes(folder: Path) -> int:
    """The room on the disk that holds the folder, or will."""
    return shutil.disk_usage(_existing(folder)).free


def check_disk(needs: Mapping[Path, int]) -> None:
    """Refuses needs that exceed a disk's room. Folders on one disk add up."""
    for folder in needs:
        disk = _existing(folder).stat().st_dev
        sharing = [need for need in needs if _existing(need).stat().st_dev == disk]
        if (needed := sum(needs[path] for path in sharing)) > (free := free_bytes(folder)):
            places = " and ".join(str(path.absolute()) for path in sharing)
            fix = "set HF_HOME to a larger disk"
            if Path(RESULTS) in sharing:
                fix = "lower `size`, or set `cache_dtype: float16`, which halves the caches"
            raise UserError(
                f"this run needs about {needed / 1e9:,.2f} GB in {places}, and {free / 1e9:,.2f} "
                f"GB are free. Free some space (`probegrid clean` deletes old caches), run one "
                f"model at a time, or {fix}."
            )


def check_memory_limit(plan: Plan, limit_mb: int) -> None:
    """Refuses a limit that a model cannot be run within. Snakemake would just start the job."""
    jobs = [job for job in plan.jobs.values() if job.needs.runs_model]
    job = max(jobs, key=lambda job: job.needs.memory_mb, default=None)
    if job and job.needs.memory_mb > limit_mb:
        raise UserError(
            f"`--resources mem_mb={limit_mb}` is too little for {job.place['model']}, which needs "
            f"{job.needs.memory_mb} at the least. Raise it, or choose a smaller model."
            + _on_prompts(job)
        )


def _on_prompts(job: Stage) -> str:
    """Advice, if the length of its prompts is much of a job's memory."""
    engine = getattr(job, "engine", None)
    if not isinstance(engine, EngineSetup) or engine.memory.prompts.memory_mb < _LONG_PROMPTS_MB:
        return ""
    prompts = engine.memory.prompts
    return (
        f" Prompts of up to {prompts.tokens:,} tokens in the study {job.place['study']} take "
        f"{prompts.memory_mb:,} MB of that. Shorten them, or give that study fewer and higher "
        "`layers`, or no `pattern`, `cut_attention`, `attribution` and `swap_das`."
    )


def check_free_memory(jobs: Iterable[Stage], free_mb: int) -> None:
    """Refuses a job that could not run even alone."""
    # Stimuli are judged only by their files' size, and planning has read those already.
    judged = (job for job in jobs if not job.local)
    job = max(judged, key=lambda job: job.needs.memory_mb, default=None)
    if job and job.needs.memory_mb - _SPARE_MB > free_mb:
        raise UserError(
            f"{job.title} needs about {job.needs.memory_mb:,} MB of memory, and {free_mb:,} MB are "
            "free. Free some, or choose a smaller model or `size`. To try all the same, add "
            f"`--resources mem_mb={job.needs.memory_mb}`." + _on_prompts(job)
        )


def _least_rows(run: Run) -> int:
    """At one token a word. A corpus that is yet to be downloaded is judged at its extraction."""
    survey, study = run.survey, run.study
    if missing_downloads(run.origin.job):
        return 0
    if not study.target:
        return sum(survey.items.values())
    # Where both twins are items, they share their two whole sentences.
    twins = 2 if study.template and not study.both_directions else 1
    whole = twins * survey.items["test"] * survey.words
    return int(sum(survey.items.values()) * len(survey.regions) + whole)


def _width(dtype: str | None) -> int:
    return 2 if dtype in ("float16", "bfloat16") else 4


def _size(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.exists())


def _existing(folder: Path) -> Path:
    return next(place for place in (folder, *folder.absolute().parents) if place.exists())
