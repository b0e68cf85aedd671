"""Writes each test item's outcome in each cell."""

from probegrid.interventions.outcomes import Outcomes
from probegrid.jobs.job import Job
from probegrid.probes.metrics import Judged
from probegrid.scores.items import write_items
from probegrid.tokens.items import Items


def run(job: Job) -> None:
    cells = zip(job.settings["cells"], job.inputs["cells"], strict=True)
    sweeps = zip(job.settings["sweeps"], job.inputs["sweeps"], strict=True)
    probed = ((method, region, layer, Judged.load(path)) for (method, region, layer), path in cells)
    swept = ((method, layer, Outcomes.load(path)) for (method, layer), path in sweeps)
    write_items(job.output("table"), Items.load(job.input("items")), probed, swept)
