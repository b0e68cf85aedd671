"""How the jobs that draw conclusions read a method's sweeps."""

from probegrid.interventions.outcomes import Outcomes
from probegrid.jobs.job import Job
from probegrid.verdicts.effects import Effects, paired_effects


def read_effects(job: Job, method: str) -> Effects:
    files = zip(job.settings["layers"], job.inputs[method], strict=True)
    return paired_effects({layer: Outcomes.load(path) for layer, path in files})
