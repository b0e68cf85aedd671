from probegrid.stages.models import CheckEngine, FetchModel


rule fetch_model:
    """A model's files, fetched on the submitting host, and its tokenizer."""
    input:
        **pipeline.reads(FetchModel),
    output:
        "results/_models/{model}/tokenizer.json",
    log:
        "results/_logs/{model}/fetch_model.log",
    localrule: True
    conda:
        pipeline.conda
    threads: pipeline.threads(FetchModel)
    resources:
        **pipeline.resources(FetchModel),
    shell:
        command(FetchModel)


rule check_engine:
    """The choice of engine, checked on a few sentences, and where each of its weights is stored."""
    input:
        **pipeline.reads(CheckEngine, "tokenizer"),
    output:
        "results/_models/{model}/engine.json",
    log:
        "results/_logs/{model}/check_engine.log",
    group:
        pipeline.group(CheckEngine)
    conda:
        pipeline.conda
    threads: pipeline.threads(CheckEngine)
    resources:
        **pipeline.resources(CheckEngine),
    shell:
        command(CheckEngine)
