rule tokenise:
    """The stimuli in one model's tokens, less those that cannot be aligned."""
    input:
        pipeline.inputs(stages.TOKENISE),
    output:
        stages.TOKENISE.files,
    log:
        stages.TOKENISE.log,
    group:
        pipeline.group(stages.TOKENISE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.TOKENISE)
    resources:
        **pipeline.resources(stages.TOKENISE),
    params:
        spec=pipeline.spec(stages.TOKENISE),
    shell:
        COMMAND


# Outputs cannot depend on wildcards, so there is a rule for each depth of model.
for blocks, (models, caches) in pipeline.extractions.items():

    rule:
        """Every layer's cache, from one pass through the model."""
        name:
            f"extract_{blocks}_blocks"
        input:
            pipeline.inputs(stages.EXTRACT),
        output:
            caches,
        log:
            stages.EXTRACT.log,
        wildcard_constraints:
            model=models,
        group:
            pipeline.group(stages.EXTRACT)
        conda:
            pipeline.conda
        threads: pipeline.threads(stages.EXTRACT)
        resources:
            **pipeline.resources(stages.EXTRACT),
        params:
            spec=pipeline.spec(stages.EXTRACT),
        shell:
            COMMAND
