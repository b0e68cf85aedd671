from probegrid.stages.verdicts import Cautions, Claims, Decide, Predictiveness, Recovered


rule verdicts:
    """Each cell's verdict: used, encoded but unused, or not encoded."""
    input:
        **pipeline.reads(Decide, "items", "trials", "probes", "interchange"),
    output:
        report("results/{study}/{model}/verdicts.tsv", **caption(Decide)),
    log:
        "results/_logs/{study}/{model}/verdicts.log",
    group:
        pipeline.group(Decide)
    conda:
        pipeline.conda
    threads: pipeline.threads(Decide)
    resources:
        **pipeline.resources(Decide),
    shell:
        command(Decide)


rule claims:
    """What is shown of heads, paths, the lens and suites, with bounds that hold all at once."""
    input:
        **pipeline.reads(Claims, "items", "swept", "probes", "suites", "surprisals", "times"),
    output:
        "results/{study}/{model}/claims.tsv",
    log:
        "results/_logs/{study}/{model}/claims.log",
    group:
        pipeline.group(Claims)
    conda:
        pipeline.conda
    threads: pipeline.threads(Claims)
    resources:
        **pipeline.resources(Claims),
    shell:
        command(Claims)


rule predictiveness:
    """How well each probe metric predicts the causal effect."""
    input:
        **pipeline.reads(Predictiveness, "verdicts", "scores"),
    output:
        report("results/{study}/{model}/predictiveness.tsv", **caption(Predictiveness)),
    log:
        "results/_logs/{study}/{model}/predictiveness.log",
    group:
        pipeline.group(Predictiveness)
    conda:
        pipeline.conda
    threads: pipeline.threads(Predictiveness)
    resources:
        **pipeline.resources(Predictiveness),
    shell:
        command(Predictiveness)


rule recovered:
    """The share of interchange's effect that each other method recovers."""
    input:
        **pipeline.reads(Recovered, "verdicts", "items", "sweeps"),
    output:
        report("results/{study}/{model}/recovered.tsv", **caption(Recovered)),
    log:
        "results/_logs/{study}/{model}/recovered.log",
    group:
        pipeline.group(Recovered)
    conda:
        pipeline.conda
    threads: pipeline.threads(Recovered)
    resources:
        **pipeline.resources(Recovered),
    shell:
        command(Recovered)


rule cautions:
    """Warnings where a result means little."""
    input:
        **pipeline.reads(Cautions, "on_tokens", "items", "scores", "verdicts"),
    output:
        "results/{study}/{model}/warnings.txt",
    log:
        "results/_logs/{study}/{model}/cautions.log",
    group:
        pipeline.group(Cautions)
    conda:
        pipeline.conda
    threads: pipeline.threads(Cautions)
    resources:
        **pipeline.resources(Cautions),
    shell:
        command(Cautions)
