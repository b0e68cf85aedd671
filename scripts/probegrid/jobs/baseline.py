"""Scores the test items under the untouched model."""

from probegrid.activations.cache import open_cache
from probegrid.interventions.sweep import Task, run_baseline, stored_in
from probegrid.jobs.job import Job
from probegrid.jobs.running import start_engine
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.layout import Layout
from probegrid.tokens.trials import load_trials


def run(job: Job) -> None:
    trials, key = load_trials(job.input("trials")), AnswerKey.load(job.input("answers"))
    with open_cache(job.input("cache"), job.settings["layer"], job.settings["cache_key"]) as cache:
        stored = stored_in(cache, Layout.load(job.input("layout")))
        outcomes = run_baseline(Task(start_engine(job), trials["test"], key, stored))
    outcomes.save(job.output("outcomes"))
