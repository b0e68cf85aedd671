"""What a config would do: its tokens, its drops, and its cost in disk, memory and time."""

import logging
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np
from snakemake.utils import available_cpu_count  # type: ignore[import-untyped]

from probegrid.behaviour.preview import describe_suites
from probegrid.config.files import read_config
from probegrid.devices import find_gpus
from probegrid.errors import UserError
from probegrid.models.card import Checkpoint
from probegrid.models.memory import free_mb
from probegrid.stages.activations import Tokenise
from probegrid.stages.behaviour import Surprisals
from probegrid.stages.interventions import count_claims
from probegrid.stages.models import memory_of
from probegrid.stages.runs import Run
from probegrid.stages.stimuli import missing_downloads, preview
from probegrid.stimuli.suites.storage import Suites
from probegrid.stimuli.texts import Texts
from probegrid.studies.defaults import complete_config
from probegrid.tokens.layout import WHOLE, Layout
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.twins import check_trials
from probegrid.verdicts.cautions import pairs_needed, words_needed
from probegrid.workflow import costs
from probegrid.workflow.plan import Plan

_SHOWN = 3


def check_config(path: Path) -> Iterator[str]:
    """The lines to print. It downloads tokenizers, but no weights and no corpora."""
    logging.root.addHandler(logging.NullHandler())  # Planning shows the readers' warnings.
    config = complete_config(read_config(path), str(path))
    plan = Plan(config)
    rows = {}
    for run in plan.runs:
        yield f"\n{run.study.name} on {run.card.name}"
        rows[run] = sum(run.survey.items.values())
        if missing_downloads(run.origin.job):
            yield "  Its corpus is not downloaded yet, so its size is a guess."
        else:
            rows[run] = yield from _describe(run)
    yield f"\n{path} is valid."
    yield from _costs(plan, rows)


def _costs(plan: Plan, rows: Mapping[Run, int]) -> Iterator[str]:
    """The lines on what the next run needs. One that cannot fit is then refused."""
    if not (jobs := costs.due_jobs(plan)):
        yield "Its results are up to date."
        return
    yield f"The next run has {len(jobs):,} jobs, and needs about:"
    disk = costs.disk_needs(plan, jobs, rows)
    for folder, size in disk.items():
        free = costs.free_bytes(folder)
        yield f"  {size / 1e9:,.2f} GB of disk in {folder}, of {free / 1e9:,.1f} free"
    largest = max(jobs, key=lambda job: job.needs.memory_mb)
    memory = f"{largest.needs.memory_mb / 1024:,.1f} GB of memory at most for one job"
    yield f"  {memory} ({largest.title}), of {free_mb() / 1024:,.1f} free"
    cores, config = available_cpu_count(), plan.runs[0].config
    minutes = costs.core_seconds(jobs) / cores / 60
    time = f"{minutes / 60:,.1f} hours" if minutes > 120 else f"{minutes:.1f} min"
    stops = any(run.model.tolerance or run.model.stop for run in plan.runs)
    early = " or less, since cells stop early" * stops
    yield f"  {time} on {cores} CPU cores{early}, very roughly, and any downloads"
    try:
        gpus = find_gpus(config.device)
    except UserError as error:  # The run may be meant for a cluster.
        gpus = []
        yield f"Warning: it cannot run on this machine. {error}"
    if gpus:
        yield f"The models run faster than that, on {', '.join(gpu.device for gpu in gpus)}."
    for name, run in {run.card.name: run for run in plan.runs}.items():
        if not gpus and not memory_of(run).holds(config.precision):
            yield f"The memory cannot hold {name}, so its weights are read as they are used."
    costs.check_disk(disk)
    try:
        costs.check_free_memory(jobs, free_mb())
    except UserError as error:  # This may be a cluster's login node.
        yield f"Warning: it cannot run on this machine. {error}"


def _describe(run: Run) -> Generator[str, None, int]:
    """Yields the lines on a run's items, and returns the number of rows in each cache."""
    stimuli, tokenizer = preview(run.origin.job), _tokenizer(run.card.checkpoint)
    if isinstance(stimuli, Texts):
        texts, timed = stimuli.in_order(), sum(word.time == word.time for word in stimuli.words)
        yield f"  Texts: {len(texts):,}. Words: {len(stimuli.words):,}. Times: {timed:,}."
        yield "  The first begins: " + " ".join(stimuli.words[at].word for at in texts[0][:20])
        yield f"  Columns kept in words.tsv.gz: {', '.join(stimuli.columns) or 'none'}."
        return 0
    if isinstance(stimuli, Suites):
        job = Surprisals.plan(run)
        yield from describe_suites(stimuli, job.aligner(tokenizer), job.scoring)
        return 0
    tokenised = Tokenise.plan(run).tokenise(stimuli, tokenizer)
    items, layout = tokenised.items, tokenised.rows.finish()
    if run.interventions:
        check_trials([trial for split in tokenised.trials.values() for trial in split], items)
    yield "  Items: " + ", ".join(f"{n:,} {split}" for split, n in Counter(items.split).items())
    if items.fold:
        yield "  Folds: " + ", ".join(f"{items.fold.count(n):,}" for n in items.folds()) + " items"
    if run.deciding:
        study = run.study
        kinds = study.answers == "surprisal", study.bounds == "bootstrap"
        yield "  " + pairs_needed(items, count_claims(run), study.smallest_effect, *kinds)
    if run.study.target and run.fitted:
        yield "  " + words_needed(items, count_claims(run))
    if items.annotations and not run.study.template:
        subsets = {subset.partition("=")[0] for subset in items.subsets()}
        names = (name + " (no subsets)" * (name not in subsets) for name in items.annotations)
        yield f"  Columns with no role, kept as annotations: {', '.join(names)}."
    for item in range(min(_SHOWN, len(items.text))):
        yield f"  {items.labels[items.label[item]]}: {items.text[item]}".replace("\n", "\\n")
        yield "    " + "  ".join(_regions(layout, item, tokenizer))
    dropped = [*stimuli.dropped, *tokenised.dropped]
    for reason, count in Counter(loss.reason for loss in dropped).most_common():
        first = next(loss for loss in dropped if loss.reason == reason)
        fix = " `unequal: last_token` keeps these." if "token count" in reason else ""
        example = f"{first.item}, {first.text[:80]!r}"
        yield f"  Dropped stimuli, {count:,}: {reason}, as in {example}.{fix}"
    if not dropped:
        yield "  Nothing is dropped."
    for warning in tokenised.warnings:
        yield f"  Warning: {warning}"
    return len(layout.item)


def _regions(layout: Layout, item: int, tokenizer: Tokenizer) -> Iterator[str]:
    for region, rows in layout.runs().items():
        item_rows = rows.start + np.flatnonzero(layout.item[rows] == item)
        if region != WHOLE and len(item_rows):
            starts = layout.bounds[layout.sentence[item_rows]]
            runs = zip(
                starts + layout.start[item_rows], starts + layout.stop[item_rows], strict=True
            )
            ids = [int(token) for start, stop in runs for token in layout.ids[start:stop]]
            yield f"{region}=[{' '.join(tokenizer.pieces(ids))}]"


@cache
def _tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    from probegrid.models.hub import download_tokenizer
    from probegrid.models.pretrained import read_tokenizer

    download_tokenizer(checkpoint)
    return read_tokenizer(checkpoint)
