from probegrid.stages.report import (
    TEMPLATES,
    BehaviourSection,
    ReadingSection,
    ShowExamples,
    Report,
    Section,
)


report: str(TEMPLATES / "workflow.rst")


rule examples:
    """A few stimuli, with the top predictions before and after interchange."""
    input:
        **pipeline.reads(ShowExamples, "items", "trials", "tokenizer", "engine", "interchange"),
    output:
        "results/{study}/{model}/report/examples.json",
    log:
        "results/_logs/{study}/{model}/examples.log",
    group:
        pipeline.group(ShowExamples)
    conda:
        pipeline.conda
    threads: pipeline.threads(ShowExamples)
    resources:
        **pipeline.resources(ShowExamples),
    shell:
        command(ShowExamples)


rule report_section:
    """One model's part of the report."""
    input:
        **pipeline.reads(
            Section,
            "provenance",
            "scores",
            "untrained",
            "verdicts",
            "claims",
            "start_token",
            "predictiveness",
            "recovered",
            "examples",
            "warnings",
            "items",
            "dropped",
            "figures",
            "findings",
            "stimuli",
        ),
    output:
        "results/{study}/{model}/report/section.json",
    log:
        "results/_logs/{study}/{model}/section.log",
    group:
        pipeline.group(Section)
    conda:
        pipeline.conda
    threads: pipeline.threads(Section)
    resources:
        **pipeline.resources(Section),
    shell:
        command(Section)


rule behaviour_section:
    """One model's part of the report, in a behaviour study."""
    input:
        **pipeline.reads(
            BehaviourSection,
            "provenance",
            "scores",
            "predictions",
            "claims",
            "start_token",
            "surprisals",
            "warnings",
            "dropped",
            "figures",
        ),
    output:
        "results/{study}/{model}/report/behaviour.json",
    log:
        "results/_logs/{study}/{model}/behaviour_section.log",
    group:
        pipeline.group(BehaviourSection)
    conda:
        pipeline.conda
    threads: pipeline.threads(BehaviourSection)
    resources:
        **pipeline.resources(BehaviourSection),
    shell:
        command(BehaviourSection)


rule reading_section:
    """One model's part of the report, in a reading study."""
    input:
        **pipeline.reads(
            ReadingSection, "provenance", "scores", "claims", "start_token", "warnings", "figures"
        ),
    output:
        "results/{study}/{model}/report/reading.json",
    log:
        "results/_logs/{study}/{model}/reading_section.log",
    group:
        pipeline.group(ReadingSection)
    conda:
        pipeline.conda
    threads: pipeline.threads(ReadingSection)
    resources:
        **pipeline.resources(ReadingSection),
    shell:
        command(ReadingSection)


rule report_page:
    """The report as one page, its parts for a paper, and the tables as a workbook."""
    input:
        **pipeline.reads(Report, "sections", "dropped", "figures", "training", "sheets"),
    output:
        report("results/report.html", **caption(Report)),
        "results/methods.tex",
        "results/references.bib",
        "results/tables.tex",
        "results/tables.xlsx",
    log:
        "results/_logs/report.log",
    group:
        pipeline.group(Report)
    conda:
        pipeline.conda
    threads: pipeline.threads(Report)
    resources:
        **pipeline.resources(Report),
    shell:
        command(Report)
