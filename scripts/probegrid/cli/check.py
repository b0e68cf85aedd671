"""What a config would do: its tokens, its drops, and its cost in time and disk."""

import logging
import os
from collections import Counter
from collections.abc import Generator, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from probegrid.behaviour.preview import describe_suites
from probegrid.behaviour.regions import Aligner
from probegrid.config.defaults import complete_config
from probegrid.config.files import read_config
from probegrid.models.card import Checkpoint
from probegrid.stages.activations import Tokenise
from probegrid.stages.behaviour import Surprisals
from probegrid.stages.stimuli import missing_downloads, preview
from probegrid.stages.verdicts import INTERCHANGE
from probegrid.stimuli.suites.storage import Suites
from probegrid.tokens.layout import WHOLE, Layout
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.twins import check_trials
from probegrid.verdicts.cautions import count_pairs, pairs_needed
from probegrid.workflow.plan import Plan
from probegrid.workflow.runs import Run

_SHOWN = 3
# What a job's time is reckoned with: a laptop's core, and the cost of starting Python.
_FLOPS_PER_CORE, _SECONDS_PER_JOB = 7e10, 1.5


def check_config(path: Path) -> Iterator[str]:
    """The lines to print. It downloads tokenizers, but no weights and no corpora."""
    logging.root.addHandler(logging.NullHandler())  # Planning shows the readers' warnings.
    config = complete_config(read_config(path), str(path))
    plan = Plan(config)
    disk = sum(4 * card.parameters for card in {run.card for run in plan.runs})
    for run in plan.runs:
        yield f"\n{run.study.name} on {run.card.name}"
        rows = 0 if run.kind.behavioural else sum(run.survey.items.values())
        if missing_downloads(run.origin.job):
            yield "  Its corpus is not downloaded yet, so its size is a guess."
        else:
            rows = yield from _describe(run)
        row_bytes = run.card.width * np.dtype(config.cache_dtype).itemsize
        caches = (f for f in plan.files.values() if f.path.suffix == ".h5")
        disk += rows * row_bytes * sum(run.names.items() <= f.maker.place.items() for f in caches)
    cores = os.cpu_count() or 1
    minutes = max(1, round(_core_seconds(plan) / cores / 60))
    yield f"\n{path} is valid. From scratch it takes about {disk / 1e9:.1f} GB of disk,"
    yield f"and very roughly {minutes:,} min on {cores} CPU cores."


def _describe(run: Run) -> Generator[str, None, int]:
    """Yields the lines on a run's items, and returns the number of rows in each cache."""
    stimuli, tokenizer = preview(run.origin.job), _tokenizer(run.card.checkpoint)
    if isinstance(stimuli, Suites):
        job = Surprisals.plan(run)
        yield from describe_suites(stimuli, Aligner(tokenizer, job.start_token), job.scoring)
        return 0
    tokenised = Tokenise.plan(run).tokenise(stimuli, tokenizer)
    items, layout = tokenised.items, tokenised.rows.finish()
    if run.interventions:
        check_trials([trial for split in tokenised.trials.values() for trial in split], items)
    yield "  Items: " + ", ".join(f"{n:,} {split}" for split, n in Counter(items.split).items())
    if items.fold:
        yield "  Folds: " + ", ".join(f"{items.fold.count(n):,}" for n in items.folds()) + " items"
    if INTERCHANGE in run.interventions:
        study, probed = run.study, len(run.fitted) * len(run.probed.cells())
        intervals = len(run.scope(INTERCHANGE).cells()) + probed
        kinds = study.answers == "surprisal", study.bounds == "bootstrap"
        yield "  " + pairs_needed(count_pairs(items), intervals, study.smallest_effect, *kinds)
    for item in range(min(_SHOWN, len(items.text))):
        yield f"  {items.labels[items.label[item]]}: {items.text[item]}".replace("\n", "\\n")
        yield "    " + "  ".join(_regions(layout, item, tokenizer))
    dropped = [*stimuli.dropped, *tokenised.dropped]
    for reason, count in Counter(own.reason for own in dropped).most_common():
        first = next(own for own in dropped if own.reason == reason)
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
        own = rows.start + np.flatnonzero(layout.item[rows] == item)
        if region != WHOLE and len(own):
            starts = layout.bounds[layout.sentence[own]]
            runs = zip(starts + layout.start[own], starts + layout.stop[own], strict=True)
            ids = [int(token) for start, stop in runs for token in layout.ids[start:stop]]
            yield f"{region}=[{' '.join(tokenizer.pieces(ids))}]"


@cache
def _tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    from probegrid.models.hub import download_tokenizer
    from probegrid.models.pretrained import read_tokenizer

    download_tokenizer(checkpoint)
    return read_tokenizer(checkpoint)


def _core_seconds(plan: Plan) -> float:
    """A probe's count of work is a ceiling for clusters, and it mostly needs a twentieth."""
    needs = [job.needs for job in plan.jobs.values()]
    flops = sum(own.flops if own.runs_model else own.flops / 20 for own in needs)
    return flops / _FLOPS_PER_CORE + _SECONDS_PER_JOB * len(needs)
