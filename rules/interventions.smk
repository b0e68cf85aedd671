rule answers:
    """The right and wrong answers in one model's tokens."""
    input:
        pipeline.inputs(stages.ANSWERS),
    output:
        stages.ANSWERS.files,
    log:
        stages.ANSWERS.log,
    priority: 3
    group:
        pipeline.group(stages.ANSWERS)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.ANSWERS)
    resources:
        **pipeline.resources(stages.ANSWERS),
    params:
        spec=pipeline.spec(stages.ANSWERS),
    shell:
        COMMAND


rule baseline:
    """Each test item's outcome under the untouched model."""
    input:
        pipeline.inputs(stages.BASELINE),
    output:
        stages.BASELINE.files,
    log:
        stages.BASELINE.log,
    priority: 3
    group:
        pipeline.group(stages.BASELINE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.BASELINE)
    resources:
        **pipeline.resources(stages.BASELINE),
    params:
        spec=pipeline.spec(stages.BASELINE),
    shell:
        COMMAND


rule sweep:
    """Each test item's outcome under one intervention at one layer."""
    input:
        pipeline.inputs(stages.SWEEP),
    output:
        stages.SWEEP.files,
    log:
        stages.SWEEP.log,
    priority: 1
    group:
        pipeline.group(stages.SWEEP)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.SWEEP)
    resources:
        **pipeline.resources(stages.SWEEP),
    params:
        spec=pipeline.spec(stages.SWEEP),
    shell:
        COMMAND


rule score:
    """One intervention's scores, with their intervals."""
    input:
        pipeline.inputs(stages.SCORE),
    output:
        stages.SCORE.files,
    log:
        stages.SCORE.log,
    group:
        pipeline.group(stages.SCORE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.SCORE)
    resources:
        **pipeline.resources(stages.SCORE),
    params:
        spec=pipeline.spec(stages.SCORE),
    shell:
        COMMAND
