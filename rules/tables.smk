rule join:
    """A model's probes.tsv, interventions.tsv or floors.tsv."""
    input:
        pipeline.inputs(stages.JOIN),
    output:
        stages.JOIN.files,
    log:
        stages.JOIN.log,
    wildcard_constraints:
        table="probes|interventions|floors",
    group:
        pipeline.group(stages.JOIN)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.JOIN)
    resources:
        **pipeline.resources(stages.JOIN),
    params:
        spec=pipeline.spec(stages.JOIN),
    shell:
        COMMAND


rule items:
    """Each test item's outcome in each cell."""
    input:
        pipeline.inputs(stages.ITEMS),
    output:
        stages.ITEMS.files,
    log:
        stages.ITEMS.log,
    group:
        pipeline.group(stages.ITEMS)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.ITEMS)
    resources:
        **pipeline.resources(stages.ITEMS),
    params:
        spec=pipeline.spec(stages.ITEMS),
    shell:
        COMMAND


rule provenance:
    """What a model's results in a study were made from."""
    input:
        pipeline.inputs(stages.PROVENANCE),
    output:
        stages.PROVENANCE.files,
    log:
        stages.PROVENANCE.log,
    group:
        pipeline.group(stages.PROVENANCE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.PROVENANCE)
    resources:
        **pipeline.resources(stages.PROVENANCE),
    params:
        spec=pipeline.spec(stages.PROVENANCE),
    shell:
        COMMAND


rule scores:
    """Every score of the config, in one table."""
    input:
        pipeline.inputs(stages.GATHER),
    output:
        stages.GATHER.files,
    log:
        stages.GATHER.log,
    group:
        pipeline.group(stages.GATHER)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.GATHER)
    resources:
        **pipeline.resources(stages.GATHER),
    params:
        spec=pipeline.spec(stages.GATHER),
    shell:
        COMMAND
