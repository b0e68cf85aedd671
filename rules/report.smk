from probegrid.workflow import captions, report_stages


report: captions.DESCRIPTION


rule verdicts:
    """Each cell's verdict: used, encoded but unused, or not encoded."""
    input:
        pipeline.inputs(report_stages.VERDICTS),
    output:
        captions.marked(report, report_stages.VERDICTS),
    log:
        report_stages.VERDICTS.log,
    group:
        pipeline.group(report_stages.VERDICTS)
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
        captions.marked(report, report_stages.PREDICTIVENESS),
    log:
        report_stages.PREDICTIVENESS.log,
    group:
        pipeline.group(report_stages.PREDICTIVENESS)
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
        captions.marked(report, report_stages.RECOVERED),
    log:
        report_stages.RECOVERED.log,
    group:
        pipeline.group(report_stages.RECOVERED)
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
    group:
        pipeline.group(report_stages.CAUTIONS)
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.CAUTIONS)
    resources:
        **pipeline.resources(report_stages.CAUTIONS),
    params:
        spec=pipeline.spec(report_stages.CAUTIONS),
    shell:
        COMMAND


rule verdict_figure:
    """One figure of the verdicts, as PNG and PDF."""
    input:
        pipeline.inputs(report_stages.VERDICT_FIGURE),
    output:
        captions.marked(report, report_stages.VERDICT_FIGURE),
    log:
        report_stages.VERDICT_FIGURE.log,
    wildcard_constraints:
        figure=report_stages.VERDICT_FIGURES,
    group:
        pipeline.group(report_stages.VERDICT_FIGURE)
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.VERDICT_FIGURE)
    resources:
        **pipeline.resources(report_stages.VERDICT_FIGURE),
    params:
        spec=pipeline.spec(report_stages.VERDICT_FIGURE),
    shell:
        COMMAND


rule models_figure:
    """A study's models side by side, on relative depth."""
    input:
        pipeline.inputs(report_stages.MODELS_FIGURE),
    output:
        captions.marked(report, report_stages.MODELS_FIGURE),
    log:
        report_stages.MODELS_FIGURE.log,
    group:
        pipeline.group(report_stages.MODELS_FIGURE)
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.MODELS_FIGURE)
    resources:
        **pipeline.resources(report_stages.MODELS_FIGURE),
    params:
        spec=pipeline.spec(report_stages.MODELS_FIGURE),
    shell:
        COMMAND


rule examples:
    """A few stimuli, with the top predictions before and after interchange."""
    input:
        pipeline.inputs(report_stages.EXAMPLES),
    output:
        report_stages.EXAMPLES.files,
    log:
        report_stages.EXAMPLES.log,
    group:
        pipeline.group(report_stages.EXAMPLES)
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.EXAMPLES)
    resources:
        **pipeline.resources(report_stages.EXAMPLES),
    params:
        spec=pipeline.spec(report_stages.EXAMPLES),
    shell:
        COMMAND


rule report_section:
    """One model's part of the report."""
    input:
        pipeline.inputs(report_stages.SECTION),
    output:
        report_stages.SECTION.files,
    log:
        report_stages.SECTION.log,
    group:
        pipeline.group(report_stages.SECTION)
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.SECTION)
    resources:
        **pipeline.resources(report_stages.SECTION),
    params:
        spec=pipeline.spec(report_stages.SECTION),
    shell:
        COMMAND


rule report_page:
    """The report, as one self-contained page."""
    input:
        pipeline.inputs(report_stages.REPORT),
    output:
        captions.marked(report, report_stages.REPORT),
    log:
        report_stages.REPORT.log,
    group:
        pipeline.group(report_stages.REPORT)
    conda:
        pipeline.conda
    threads: pipeline.threads(report_stages.REPORT)
    resources:
        **pipeline.resources(report_stages.REPORT),
    params:
        spec=pipeline.spec(report_stages.REPORT),
    shell:
        COMMAND
