from probegrid.stages.figures import BehaviourFigure, Figure, ModelsFigure, VerdictFigure


rule figure:
    """One figure of the scores, as PNG and PDF."""
    input:
        **pipeline.reads(
            Figure,
            "scores",
            "untrained",
            "points",
            "items",
            "verdicts",
            "claims",
            "files",
            "untrained_files",
        ),
    output:
        report("results/{study}/{model}/figures/{figure}.png", **caption(Figure)),
        "results/{study}/{model}/figures/{figure}.pdf",
    log:
        "results/_logs/{study}/{model}/{figure}/figure.log",
    wildcard_constraints:
        figure=r"(?!(?:verdicts|probe_vs_effect|methods|accuracy|surprisal|effects|words|reading_time|gain)\b)[\w.+-]+",
    group:
        pipeline.group(Figure)
    conda:
        pipeline.conda
    threads: pipeline.threads(Figure)
    resources:
        **pipeline.resources(Figure),
    shell:
        command(Figure)


rule verdict_figure:
    """One figure of the verdicts. It lies beside the others, so its name tells the rules apart."""
    input:
        **pipeline.reads(VerdictFigure, "verdicts", "scores", "predictiveness"),
    output:
        report("results/{study}/{model}/figures/{figure}.png", **caption(VerdictFigure)),
        "results/{study}/{model}/figures/{figure}.pdf",
    log:
        "results/_logs/{study}/{model}/{figure}/verdict_figure.log",
    wildcard_constraints:
        figure="verdicts|probe_vs_effect|methods",
    group:
        pipeline.group(VerdictFigure)
    conda:
        pipeline.conda
    threads: pipeline.threads(VerdictFigure)
    resources:
        **pipeline.resources(VerdictFigure),
    shell:
        command(VerdictFigure)


rule behaviour_figure:
    """One figure of a behaviour or a reading study."""
    input:
        **pipeline.reads(BehaviourFigure, "scores", "surprisals", "predictions", "words", "times"),
    output:
        report("results/{study}/{model}/figures/{figure}.png", **caption(BehaviourFigure)),
        "results/{study}/{model}/figures/{figure}.pdf",
    log:
        "results/_logs/{study}/{model}/{figure}/behaviour_figure.log",
    wildcard_constraints:
        figure="accuracy|surprisal|effects|words|reading_time|gain",
    group:
        pipeline.group(BehaviourFigure)
    conda:
        pipeline.conda
    threads: pipeline.threads(BehaviourFigure)
    resources:
        **pipeline.resources(BehaviourFigure),
    shell:
        command(BehaviourFigure)


rule models_figure:
    """A study's models side by side: on relative depth, or by suite."""
    input:
        **pipeline.reads(ModelsFigure, "scores"),
    output:
        report("results/{study}/figures/models.png", **caption(ModelsFigure)),
        "results/{study}/figures/models.pdf",
    log:
        "results/_logs/{study}/models_figure.log",
    group:
        pipeline.group(ModelsFigure)
    conda:
        pipeline.conda
    threads: pipeline.threads(ModelsFigure)
    resources:
        **pipeline.resources(ModelsFigure),
    shell:
        command(ModelsFigure)
