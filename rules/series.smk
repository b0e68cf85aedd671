from probegrid.stages.series import Differences, Series, TrainingFigure


rule series:
    """The scores of a study's series by step, and what each step shows."""
    input:
        **pipeline.reads(Series, "members"),
    output:
        "results/{study}/series.tsv",
        "results/{study}/milestones.tsv",
    log:
        "results/_logs/{study}/series.log",
    group:
        pipeline.group(Series)
    conda:
        pipeline.conda
    threads: pipeline.threads(Series)
    resources:
        **pipeline.resources(Series),
    shell:
        command(Series)


rule training_figure:
    """When the behaviour appears, when the label is encoded, and when it is used."""
    input:
        **pipeline.reads(TrainingFigure, "milestones"),
    output:
        report("results/{study}/figures/{figure}.png", **caption(TrainingFigure)),
        "results/{study}/figures/{figure}.pdf",
    log:
        "results/_logs/{study}/{figure}/training_figure.log",
    wildcard_constraints:
        figure="training",
    group:
        pipeline.group(TrainingFigure)
    conda:
        pipeline.conda
    threads: pipeline.threads(TrainingFigure)
    resources:
        **pipeline.resources(TrainingFigure),
    shell:
        command(TrainingFigure)


rule differences:
    """The differences between a study's models, on the items that they share."""
    input:
        **pipeline.reads(Differences, "models", "suites"),
    output:
        "results/{study}/differences.tsv",
    log:
        "results/_logs/{study}/differences.log",
    group:
        pipeline.group(Differences)
    conda:
        pipeline.conda
    threads: pipeline.threads(Differences)
    resources:
        **pipeline.resources(Differences),
    shell:
        command(Differences)
