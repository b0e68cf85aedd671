from probegrid.stages.stimuli import Download, MakeStimuli


rule download_corpus:
    """One file of a named corpus, fetched on the submitting host."""
    input:
        **pipeline.reads(Download),
    output:
        "results/_corpora/{file}",
    log:
        "results/_logs/{file}/download.log",
    localrule: True
    conda:
        pipeline.conda
    threads: pipeline.threads(Download)
    resources:
        **pipeline.resources(Download),
    shell:
        command(Download)


rule stimuli:
    """A study's stimuli, the same for every model. The user's own files are judged by content."""
    input:
        **pipeline.reads(MakeStimuli, "made"),
    output:
        "results/{study}/stimuli.tsv",
        "results/{study}/dropped.tsv",
    log:
        "results/_logs/{study}/stimuli.log",
    localrule: True
    conda:
        pipeline.conda
    threads: pipeline.threads(MakeStimuli)
    resources:
        **pipeline.resources(MakeStimuli),
    shell:
        command(MakeStimuli)
