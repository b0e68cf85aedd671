from probegrid.workflow import captions


report: captions.DESCRIPTION


rule verdicts:
    """Each cell's verdict: used, encoded but unused, or not encoded."""
    input:
        pipeline.inputs(stages.VERDICTS),
    output:
        captions.marked(report, stages.VERDICTS),
    log:
        stages.VERDICTS.log,
    group:
        pipeline.group(stages.VERDICTS)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.VERDICTS)
    resources:
        **pipeline.resources(stages.VERDICTS),
    params:
        spec=pipeline.spec(stages.VERDICTS),
    shell:
        COMMAND


rule predictiveness:
    """How well each probe metric predicts the causal effect."""
    input:
        pipeline.inputs(stages.PREDICTIVENESS),
    output:
        captions.marked(report, stages.PREDICTIVENESS),
    log:
        stages.PREDICTIVENESS.log,
    group:
        pipeline.group(stages.PREDICTIVENESS)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.PREDICTIVENESS)
    resources:
        **pipeline.resources(stages.PREDICTIVENESS),
    params:
        spec=pipeline.spec(stages.PREDICTIVENESS),
    shell:
        COMMAND


rule recovered:
    """The share of interchange's effect that each other method recovers."""
    input:
        pipeline.inputs(stages.RECOVERED),
    output:
        captions.marked(report, stages.RECOVERED),
    log:
        stages.RECOVERED.log,
    group:
        pipeline.group(stages.RECOVERED)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.RECOVERED)
    resources:
        **pipeline.resources(stages.RECOVERED),
    params:
        spec=pipeline.spec(stages.RECOVERED),
    shell:
        COMMAND


rule cautions:
    """Warnings where a result means little."""
    input:
        pipeline.inputs(stages.CAUTIONS),
    output:
        stages.CAUTIONS.files,
    log:
        stages.CAUTIONS.log,
    group:
        pipeline.group(stages.CAUTIONS)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.CAUTIONS)
    resources:
        **pipeline.resources(stages.CAUTIONS),
    params:
        spec=pipeline.spec(stages.CAUTIONS),
    shell:
        COMMAND


rule verdict_figure:
    """One figure of the verdicts, as PNG and PDF."""
    input:
        pipeline.inputs(stages.VERDICT_FIGURE),
    output:
        captions.marked(report, stages.VERDICT_FIGURE),
    log:
        stages.VERDICT_FIGURE.log,
    wildcard_constraints:
        figure=stages.VERDICT_FIGURES,
    group:
        pipeline.group(stages.VERDICT_FIGURE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.VERDICT_FIGURE)
    resources:
        **pipeline.resources(stages.VERDICT_FIGURE),
    params:
        spec=pipeline.spec(stages.VERDICT_FIGURE),
    shell:
        COMMAND


rule models_figure:
    """A study's models side by side, on relative depth."""
    input:
        pipeline.inputs(stages.MODELS_FIGURE),
    output:
        captions.marked(report, stages.MODELS_FIGURE),
    log:
        stages.MODELS_FIGURE.log,
    group:
        pipeline.group(stages.MODELS_FIGURE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.MODELS_FIGURE)
    resources:
        **pipeline.resources(stages.MODELS_FIGURE),
    params:
        spec=pipeline.spec(stages.MODELS_FIGURE),
    shell:
        COMMAND


rule examples:
    """A few stimuli, with the top predictions before and after interchange."""
    input:
        pipeline.inputs(stages.EXAMPLES),
    output:
        stages.EXAMPLES.files,
    log:
        stages.EXAMPLES.log,
    group:
        pipeline.group(stages.EXAMPLES)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.EXAMPLES)
    resources:
        **pipeline.resources(stages.EXAMPLES),
    params:
        spec=pipeline.spec(stages.EXAMPLES),
    shell:
        COMMAND


rule report_section:
    """One model's part of the report."""
    input:
        pipeline.inputs(stages.SECTION),
    output:
        stages.SECTION.files,
    log:
        stages.SECTION.log,
    group:
        pipeline.group(stages.SECTION)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.SECTION)
    resources:
        **pipeline.resources(stages.SECTION),
    params:
        spec=pipeline.spec(stages.SECTION),
    shell:
        COMMAND


rule report_page:
    """The report, as one self-contained page."""
    input:
        pipeline.inputs(stages.REPORT),
    output:
        captions.marked(report, stages.REPORT),
    log:
        stages.REPORT.log,
    group:
        pipeline.group(stages.REPORT)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.REPORT)
    resources:
        **pipeline.resources(stages.REPORT),
    params:
        spec=pipeline.spec(stages.REPORT),
    shell:
        COMMAND
