"""Aligns a study's stimuli with one model's tokens."""

from probegrid.jobs.dropped import write_dropped
from probegrid.jobs.job import Job
from probegrid.stimuli.storage import read_stimuli
from probegrid.tokens.tokenised import Tokenisation, Tokenised, check_tokenised
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import save_trials


def run(job: Job) -> None:
    stimuli, tokenizer = read_stimuli(job.input("stimuli")), Tokenizer.load(job.input("tokenizer"))
    tokenised: Tokenised = job.code()(stimuli, tokenizer, Tokenisation(**job.settings["study"]))
    check_tokenised(tokenised, job.settings["supervised"])
    tokenised.items.save(job.output("items"))
    tokenised.rows.finish().save(job.output("layout"))
    save_trials(tokenised.trials, job.output("trials"))
    write_dropped(job, tokenised.dropped)
