from probegrid.workflow import captions


rule figure:
    """One figure, as PNG and PDF."""
    input:
        pipeline.inputs(stages.FIGURE),
    output:
        captions.marked(report, stages.FIGURE),
    log:
        stages.FIGURE.log,
    wildcard_constraints:
        figure=stages.OTHER_FIGURES,
    group:
        pipeline.group(stages.FIGURE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.FIGURE)
    resources:
        **pipeline.resources(stages.FIGURE),
    params:
        spec=pipeline.spec(stages.FIGURE),
    shell:
        COMMAND
