rule download_corpus:
    """One file of a named corpus, fetched on the submitting host."""
    input:
        pipeline.inputs(stages.DOWNLOAD),
    output:
        stages.DOWNLOAD.files,
    log:
        stages.DOWNLOAD.log,
    localrule: True
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.DOWNLOAD)
    resources:
        **pipeline.resources(stages.DOWNLOAD),
    params:
        spec=pipeline.spec(stages.DOWNLOAD),
    shell:
        COMMAND


rule stimuli:
    """A study's stimuli, the same for every model."""
    input:
        pipeline.inputs(stages.STIMULI),
    output:
        stages.STIMULI.files,
    log:
        stages.STIMULI.log,
    localrule: True
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.STIMULI)
    resources:
        **pipeline.resources(stages.STIMULI),
    params:
        spec=pipeline.spec(stages.STIMULI),
    shell:
        COMMAND
