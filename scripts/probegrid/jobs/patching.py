"""What the baseline and the sweeps share: a patcher on one layer's cache."""

from probegrid.activations.cache import Cache
from probegrid.interventions.patching import Patcher
from probegrid.interventions.states import LayerStates
from probegrid.jobs.job import Job
from probegrid.jobs.running import start_engine
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.layout import Layout


def start_patcher(job: Job, cache: Cache, gradients: bool = False) -> Patcher:
    engine, batcher = start_engine(job, gradients)
    rows = Layout.load(job.input("layout")).whole_sentences()
    states = LayerStates(engine, job.settings["layer"], rows, cache.states)
    return Patcher(states, AnswerKey.load(job.input("answers")), batcher)
