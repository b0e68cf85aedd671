from probegrid.stages.behaviour import Judge, Surprisals


rule surprisals:
    """Every region's surprisal under one model."""
    input:
        **pipeline.reads(Surprisals, "stimuli", "tokenizer", "engine"),
    output:
        "results/{study}/{model}/surprisals.tsv.gz",
        "results/{study}/{model}/unscored.tsv",
        "results/{study}/{model}/tokens/unscored.txt",
        "results/{study}/{model}/tokens/scored_after.txt",
        "results/{study}/{model}/words.tsv.gz",
        "results/{study}/{model}/tokens/scores.npz",
    log:
        "results/_logs/{study}/{model}/surprisals.log",
    wildcard_constraints:
        study=pipeline.studies_of(Surprisals),
    group:
        pipeline.group(Surprisals)
    conda:
        pipeline.conda
    threads: pipeline.threads(Surprisals)
    resources:
        **pipeline.resources(Surprisals),
    shell:
        command(Surprisals)


rule behaviour:
    """Accuracy by suite, and each prediction's accuracy and effect."""
    input:
        **pipeline.reads(Judge, "stimuli", "surprisals"),
    output:
        "results/{study}/{model}/behaviour.tsv",
        "results/{study}/{model}/predictions.tsv",
    log:
        "results/_logs/{study}/{model}/behaviour.log",
    group:
        pipeline.group(Judge)
    conda:
        pipeline.conda
    threads: pipeline.threads(Judge)
    resources:
        **pipeline.resources(Judge),
    shell:
        command(Judge)
