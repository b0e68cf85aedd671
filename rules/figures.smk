rule figure:
    """One figure, as PNG and PDF."""
    input:
        pipeline.inputs(stages.FIGURE),
    output:
        stages.FIGURE.files,
    log:
        stages.FIGURE.log,
    wildcard_constraints:
        figure=r"\w+",
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.FIGURE)
    resources:
        **pipeline.resources(stages.FIGURE),
    params:
        spec=pipeline.spec(stages.FIGURE),
    shell:
        COMMAND
