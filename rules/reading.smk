from probegrid.stages.reading import FitTimes, ScoreWords


rule words:
    """Every word's surprisal in a reading study."""
    input:
        **pipeline.reads(ScoreWords, "stimuli", "tokenizer", "engine"),
    output:
        "results/{study}/{model}/words.tsv.gz",
        "results/{study}/{model}/tokens/read_after.txt",
        "results/{study}/{model}/tokens/word_scores.npz",
    log:
        "results/_logs/{study}/{model}/words.log",
    wildcard_constraints:
        study=pipeline.studies_of(ScoreWords),
    group:
        pipeline.group(ScoreWords)
    conda:
        pipeline.conda
    threads: pipeline.threads(ScoreWords)
    resources:
        **pipeline.resources(ScoreWords),
    shell:
        command(ScoreWords)


rule reading:
    """The regression of reading times on surprisal."""
    input:
        **pipeline.reads(FitTimes, "stimuli", "words"),
    output:
        "results/{study}/{model}/reading.tsv",
        "results/{study}/{model}/report/reading.npz",
        "results/{study}/{model}/report/reading.txt",
    log:
        "results/_logs/{study}/{model}/reading.log",
    group:
        pipeline.group(FitTimes)
    conda:
        pipeline.conda
    threads: pipeline.threads(FitTimes)
    resources:
        **pipeline.resources(FitTimes),
    shell:
        command(FitTimes)
