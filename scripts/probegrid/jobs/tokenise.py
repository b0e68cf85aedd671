"""Aligns a study's stimuli with one model's tokens."""

import logging
from collections import Counter

from probegrid.errors import UserError
from probegrid.jobs.job import Job
from probegrid.scores.tidy import write_table
from probegrid.stimuli.stored import read_stimuli
from probegrid.tokens.items import MOST_SUBSETS
from probegrid.tokens.tokenised import Tokenised
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import save_trials

WARN_ABOVE = 0.1


def run(job: Job) -> None:
    stimuli, tokenizer = read_stimuli(job.input("stimuli")), Tokenizer.load(job.input("tokenizer"))
    tokenised: Tokenised = job.code()(stimuli, tokenizer, job.settings["study"])
    _check(tokenised, job.settings["supervised"])
    tokenised.items.save(job.output("items"))
    tokenised.rows.finish().save(job.output("layout"))
    save_trials(tokenised.trials, job.output("trials"))
    rows = ((own.item, own.text, own.reason) for own in tokenised.dropped)
    write_table(job.output("dropped"), ("stimulus", "text", "reason"), rows)


def _check(tokenised: Tokenised, supervised: bool) -> None:
    items, dropped = tokenised.items, tokenised.dropped
    loss = f"{len(dropped):,} of {tokenised.offered:,} stimuli are dropped for this model."
    if dropped:
        reason, count = Counter(own.reason for own in dropped).most_common(1)[0]
        example = next(own.text for own in dropped if own.reason == reason)
        loss += f" The commonest reason, in {count:,}: {reason}, as in {example[:80]!r}."
        loss += " `unequal: last_token` keeps those." if "token count" in reason else ""
    for split in ("train", "test") if supervised else ("test",):
        labels = {
            label for label, own in zip(items.label, items.split, strict=True) if own == split
        }
        if len(labels) < 2:
            raise UserError(
                f"the {split} split is left with fewer than two labels. {loss} Add stimuli."
            )
    if len(dropped) > WARN_ABOVE * tokenised.offered:
        logging.warning("%s dropped.tsv lists them.", loss)
    shown = {subset.partition("=")[0] for subset in items.subsets()}
    for name, values in items.annotations.items():
        if name not in shown and len(set(values)) > MOST_SUBSETS:
            logging.warning("#%s has over %d values, so it gives no subsets.", name, MOST_SUBSETS)
