from probegrid.workflow import report_stages


rule verdicts:
    """Each cell's verdict: used, encoded but unused, or not encoded."""
    input:
        pipeline.inputs(report_stages.VERDICTS),
    output:
        report_stages.VERDICTS.files,
    log:
        report_stages.VERDICTS.log,
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.VERDICTS)
    resources:
        **pipeline.resources(report_stages.VERDICTS),
    params:
        spec=pipeline.spec(report_stages.VERDICTS),
    shell:
        COMMAND


rule predictiveness:
    """How well each probe metric predicts the causal effect."""
    input:
        pipeline.inputs(report_stages.PREDICTIVENESS),
    output:
        report_stages.PREDICTIVENESS.files,
    log:
        report_stages.PREDICTIVENESS.log,
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.PREDICTIVENESS)
    resources:
        **pipeline.resources(report_stages.PREDICTIVENESS),
    params:
        spec=pipeline.spec(report_stages.PREDICTIVENESS),
    shell:
        COMMAND


rule recovered:
    """The share of interchange's effect that each other method recovers."""
    input:
        pipeline.inputs(report_stages.RECOVERED),
    output:
        report_stages.RECOVERED.files,
    log:
        report_stages.RECOVERED.log,
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.RECOVERED)
    resources:
        **pipeline.resources(report_stages.RECOVERED),
    params:
        spec=pipeline.spec(report_stages.RECOVERED),
    shell:
        COMMAND


rule cautions:
    """Warnings where a result means little."""
    input:
        pipeline.inputs(report_stages.CAUTIONS),
    output:
        report_stages.CAUTIONS.files,
    log:
        report_stages.CAUTIONS.log,
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.CAUTIONS)
    resources:
        **pipeline.resources(report_stages.CAUTIONS),
    params:
        spec=pipeline.spec(report_stages.CAUTIONS),
    shell:
        COMMAND
