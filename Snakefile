# probegrid: where does a language model encode a property, and where does it use it?

import sys
from pathlib import Path

ROOT = Path(str(workflow.current_basedir)).absolute()
sys.path.insert(0, str(ROOT / "scripts"))

from probegrid.workflow.pipeline import Pipeline, caption, command

pipeline = Pipeline(workflow, config, ROOT, ancient)


wildcard_constraints:
    study=r"[^/_][^/]*",
    model=r"[^/]+",
    method=r"\w+",
    component=r"[a-z]+",
    region=r"[^/]+",
    layer=r"\d+",
    answer_set=r"\w+",


rule all:
    """Every table and figure of the config."""
    input:
        pipeline.everything,


# Each rule runs a stage: the class that it names, in scripts/probegrid/stages/. Its inputs are the
# files in the named fields of that class, and a spec that holds all its fields.
include: "rules/stimuli.smk"
include: "rules/models.smk"
include: "rules/activations.smk"
include: "rules/probes.smk"
include: "rules/interventions.smk"
include: "rules/behaviour.smk"
include: "rules/reading.smk"
include: "rules/tables.smk"
include: "rules/verdicts.smk"
include: "rules/figures.smk"
include: "rules/series.smk"
include: "rules/report.smk"
include: "rules/targets.smk"


onstart:
    pipeline.start()


onsuccess:
    pipeline.succeed()


onerror:
    pipeline.fail()
