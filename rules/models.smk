rule fetch_model:
    """A model's files, fetched on the submitting host, and its tokenizer."""
    input:
        pipeline.inputs(stages.FETCH_MODEL),
    output:
        stages.FETCH_MODEL.files,
    log:
        stages.FETCH_MODEL.log,
    localrule: True
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.FETCH_MODEL)
    resources:
        **pipeline.resources(stages.FETCH_MODEL),
    params:
        spec=pipeline.spec(stages.FETCH_MODEL),
    shell:
        COMMAND


rule check_engine:
    """The choice of engine, checked on a few sentences, and the tuned engine's weights."""
    input:
        pipeline.inputs(stages.CHECK_ENGINE),
    output:
        stages.CHECK_ENGINE.files,
    log:
        stages.CHECK_ENGINE.log,
    group:
        pipeline.group(stages.CHECK_ENGINE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.CHECK_ENGINE)
    resources:
        **pipeline.resources(stages.CHECK_ENGINE),
    params:
        spec=pipeline.spec(stages.CHECK_ENGINE),
    shell:
        COMMAND
