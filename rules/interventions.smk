from probegrid.stages.interventions import Baseline, ScoreSweeps, SpellAnswers, Sweep
from probegrid.stages.products import Publish


rule answers:
    """The right and wrong answers in one model's tokens."""
    input:
        **pipeline.reads(SpellAnswers, "items", "trials", "tokenizer"),
    output:
        "results/{study}/{model}/tokens/answers.{answer_set}.json",
        "results/{study}/{model}/tokens/rivals.{answer_set}.json",
    log:
        "results/_logs/{study}/{model}/{answer_set}/answers.log",
    priority: 3
    group:
        pipeline.group(SpellAnswers)
    conda:
        pipeline.conda
    threads: pipeline.threads(SpellAnswers)
    resources:
        **pipeline.resources(SpellAnswers),
    shell:
        command(SpellAnswers)


rule baseline:
    """Each test item's outcome under the untouched model, and under a full swap."""
    input:
        **pipeline.reads(
            Baseline,
            "stimuli",
            "caches",
            "layout",
            "trials",
            "answers",
            "tokenizer",
            "engine",
            "items",
            "rivals",
        ),
    output:
        "results/{study}/{model}/sweeps/untouched.{answer_set}.npz",
    log:
        "results/_logs/{study}/{model}/{answer_set}/baseline.log",
    priority: 3
    group:
        pipeline.group(Baseline)
    conda:
        pipeline.conda
    threads: pipeline.threads(Baseline)
    resources:
        **pipeline.resources(Baseline),
    shell:
        command(Baseline)


rule sweep:
    """Each test item's outcome under one intervention at one layer."""
    input:
        **pipeline.reads(
            Sweep,
            "stimuli",
            "items",
            "layout",
            "trials",
            "answers",
            "tokenizer",
            "engine",
            "baseline",
            "caches",
            "probes",
        ),
    output:
        "results/{study}/{model}/sweeps/{method}/{layer}.npz",
    log:
        "results/_logs/{study}/{model}/{method}/{layer}/sweep.log",
    # The lower the layer, the longer its sweep. Begun last, it would leave the other cores idle.
    priority: lambda wildcards: 1 + 1 / (2 + int(wildcards.layer))
    group:
        pipeline.group(Sweep)
    conda:
        pipeline.conda
    threads: pipeline.threads(Sweep, side_by_side=True)
    resources:
        **pipeline.resources(Sweep),
    shell:
        command(Sweep)


# A method that takes all layers at once, such as a path.
use rule sweep as whole_sweep with:
    output:
        "results/{study}/{model}/sweeps/{method}/all.npz",
    log:
        "results/_logs/{study}/{model}/{method}/whole_sweep.log",
    wildcard_constraints:
        method=r"[\w.+-]+",
    priority: 2


rule score:
    """One intervention's scores, with their intervals."""
    input:
        **pipeline.reads(ScoreSweeps, "items", "swept"),
    output:
        "results/{study}/{model}/sweeps/{method}.tsv",
    log:
        "results/_logs/{study}/{model}/{method}/score.log",
    wildcard_constraints:
        method=r"[\w.+-]+",
    group:
        pipeline.group(ScoreSweeps)
    conda:
        pipeline.conda
    threads: pipeline.threads(ScoreSweeps)
    resources:
        **pipeline.resources(ScoreSweeps),
    shell:
        command(ScoreSweeps)


rule publish:
    """One of a method's own files, such as a search's units."""
    input:
        **pipeline.reads(Publish, "outcomes"),
    output:
        "results/{study}/{model}/{product}",
    log:
        "results/_logs/{study}/{model}/{product}/publish.log",
    wildcard_constraints:
        product=pipeline.values_of(Publish, "product"),
    group:
        pipeline.group(Publish)
    conda:
        pipeline.conda
    threads: pipeline.threads(Publish)
    resources:
        **pipeline.resources(Publish),
    shell:
        command(Publish)
