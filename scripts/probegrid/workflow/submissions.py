"""Which jobs share a submission to a cluster."""

from collections import Counter

from probegrid.workflow import stages
from probegrid.workflow.plan import Plan
from probegrid.workflow.stages import Stage

Submissions = dict[tuple[Stage, tuple[str, ...]], str]

# When a member fails, Snakemake discards its whole submission's outputs.
_MOST_MINUTES = 60
# These are submitted apart, as is whatever runs a model. A run's other jobs take seconds.
_MEASURING = (
    *(stages.TOKENISE, stages.ANSWERS, stages.FIT_PROBE, stages.CODELENGTH),
    *(stages.CONTROL_TASK, stages.CLUSTER, stages.PROJECT),
)
_APART = ("study", "model", "method")
# No study or model has this in its name, so two of them never give one submission's name.
_JOINT = "@"


def pack(plan: Plan, cores: int) -> Submissions:
    """Each job's submission, by name. Models share none but the last, so each fails alone."""
    names: Submissions = {}
    parts: Counter[str] = Counter()
    core_minutes: Counter[str] = Counter()
    for stage, jobs in plan.jobs.items():
        for values, job in jobs.items():
            wildcards = dict(zip(stage.names, values, strict=True))
            if "model" not in wildcards:
                name = "summary"
            elif "study" in wildcards and not (stage in _MEASURING or job.needs.runs_model):
                name = _JOINT.join(["tables", wildcards["study"], wildcards["model"]])
            else:
                name = _JOINT.join([stage.name, *(wildcards[k] for k in _APART if k in wildcards)])
                threads = job.needs.threads_of(cores)
                cost = threads * job.needs.minutes(threads)
                if not parts[name] or core_minutes[name] + cost > cores * _MOST_MINUTES:
                    parts[name] += 1
                    core_minutes[name] = 0
                core_minutes[name] += cost
                name += f"{_JOINT}{parts[name]}"
            names[stage, values] = name
    return names
