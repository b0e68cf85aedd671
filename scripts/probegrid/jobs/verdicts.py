"""Gives each cell of a run its verdict."""

from probegrid.jobs.effects import read_effects
from probegrid.jobs.job import Job
from probegrid.probes.metrics import Judged
from probegrid.tokens.items import Items
from probegrid.verdicts.effects import Cell
from probegrid.verdicts.verdict import decide, write_verdicts


def run(job: Job) -> None:
    settings = job.settings
    cells = [(region, layer) for region in settings["regions"] for layer in settings["layers"]]
    probes: dict[Cell, dict[str, Judged]] = {}
    for probe in settings["probes"]:
        for cell, path in zip(cells, job.inputs[probe], strict=True):
            probes.setdefault(cell, {})[probe] = Judged.load(path)
    effects = read_effects(job, "interchange") if "interchange" in job.inputs else None
    groups = Items.load(job.input("items")).groups()
    verdicts = decide(cells, probes, effects, groups, settings["smallest_effect"])
    write_verdicts(job.output("table"), verdicts)
