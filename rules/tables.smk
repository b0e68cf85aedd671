from probegrid.stages.tables import Gather, Join, ListItems, WriteProvenance


rule join:
    """A model's probes.tsv, interventions.tsv or floors.tsv."""
    input:
        **pipeline.reads(Join, "parts"),
    output:
        "results/{study}/{model}/{table}.tsv",
    log:
        "results/_logs/{study}/{model}/{table}/join.log",
    wildcard_constraints:
        table="probes|interventions|floors",
    group:
        pipeline.group(Join)
    conda:
        pipeline.conda
    threads: pipeline.threads(Join)
    resources:
        **pipeline.resources(Join),
    shell:
        command(Join)


rule items:
    """Each test item's outcome in each cell."""
    input:
        **pipeline.reads(ListItems, "items", "cells", "sweeps"),
    output:
        "results/{study}/{model}/items.tsv.gz",
    log:
        "results/_logs/{study}/{model}/items.log",
    group:
        pipeline.group(ListItems)
    conda:
        pipeline.conda
    threads: pipeline.threads(ListItems)
    resources:
        **pipeline.resources(ListItems),
    shell:
        command(ListItems)


rule provenance:
    """What a model's results in a study were made from."""
    input:
        **pipeline.reads(WriteProvenance, "engine", "tables"),
    output:
        "results/{study}/{model}/provenance.json",
    log:
        "results/_logs/{study}/{model}/provenance.log",
    group:
        pipeline.group(WriteProvenance)
    conda:
        pipeline.conda
    threads: pipeline.threads(WriteProvenance)
    resources:
        **pipeline.resources(WriteProvenance),
    shell:
        command(WriteProvenance)


rule scores:
    """Every score of the config, in one table."""
    input:
        **pipeline.reads(Gather, "tables"),
    output:
        "results/scores.tsv",
    log:
        "results/_logs/gather.log",
    group:
        pipeline.group(Gather)
    conda:
        pipeline.conda
    threads: pipeline.threads(Gather)
    resources:
        **pipeline.resources(Gather),
    shell:
        command(Gather)
