"""Runs one intervention at one layer, in every region."""

from probegrid.activations.cache import open_cache
from probegrid.engines.treatments import Point, Site
from probegrid.interventions.outcomes import Outcomes
from probegrid.interventions.sweep import Task, Training, fit_treatments, run_sweep, stored_in
from probegrid.jobs.job import Job
from probegrid.jobs.running import start_engine
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout
from probegrid.tokens.trials import load_trials


def run(job: Job) -> None:
    settings, seed = job.settings, job.settings["seed"]
    items, trials = Items.load(job.input("items")), load_trials(job.input("trials"))
    key, before = AnswerKey.load(job.input("answers")), Outcomes.load(job.input("baseline")).before
    sites = [Site(Point(settings["layer"]), region) for region in settings["regions"]]
    probes = dict(zip(sites, job.inputs.get("probes", []), strict=False))
    with open_cache(job.input("cache"), settings["layer"], settings["cache_key"]) as cache:
        stored = stored_in(cache, Layout.load(job.input("layout")))
        engine = start_engine(job, gradients=settings["trains"])
        training = Training(Task(engine, trials["train"], key, stored), items, cache, probes, seed)
        treatments = fit_treatments(job.code(), sites, training)
        if settings["trains"]:  # It is scored by the engine that scored the baseline.
            del training, engine
            engine = start_engine(job)
        task, journal = Task(engine, trials["test"], key, stored), job.scratch / "done.npz"
        outcomes = run_sweep(task, treatments, before, settings["tolerance"], seed, journal)
    outcomes.save(job.output("outcomes"))
