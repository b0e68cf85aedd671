rule fit_probe:
    """One cell's probe, with its accuracy and V-information."""
    input:
        pipeline.inputs(stages.FIT_PROBE),
    output:
        stages.FIT_PROBE.files,
    log:
        stages.FIT_PROBE.log,
    priority: 2
    group:
        pipeline.group(stages.FIT_PROBE)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.FIT_PROBE)
    resources:
        **pipeline.resources(stages.FIT_PROBE),
    params:
        spec=pipeline.spec(stages.FIT_PROBE),
    shell:
        COMMAND


rule codelength:
    """One cell's online codelength."""
    input:
        pipeline.inputs(stages.CODELENGTH),
    output:
        stages.CODELENGTH.files,
    log:
        stages.CODELENGTH.log,
    group:
        pipeline.group(stages.CODELENGTH)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.CODELENGTH)
    resources:
        **pipeline.resources(stages.CODELENGTH),
    params:
        spec=pipeline.spec(stages.CODELENGTH),
    shell:
        COMMAND


rule control_task:
    """One cell's control accuracy and selectivity."""
    input:
        pipeline.inputs(stages.CONTROL_TASK),
    output:
        stages.CONTROL_TASK.files,
    log:
        stages.CONTROL_TASK.log,
    group:
        pipeline.group(stages.CONTROL_TASK)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.CONTROL_TASK)
    resources:
        **pipeline.resources(stages.CONTROL_TASK),
    params:
        spec=pipeline.spec(stages.CONTROL_TASK),
    shell:
        COMMAND


rule cluster:
    """One layer's k-means clusters of spans, scored by NMI."""
    input:
        pipeline.inputs(stages.CLUSTER),
    output:
        stages.CLUSTER.files,
    log:
        stages.CLUSTER.log,
    group:
        pipeline.group(stages.CLUSTER)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.CLUSTER)
    resources:
        **pipeline.resources(stages.CLUSTER),
    params:
        spec=pipeline.spec(stages.CLUSTER),
    shell:
        COMMAND


rule project:
    """One layer's t-SNE of spans."""
    input:
        pipeline.inputs(stages.PROJECT),
    output:
        stages.PROJECT.files,
    log:
        stages.PROJECT.log,
    group:
        pipeline.group(stages.PROJECT)
    conda:
        pipeline.conda
    threads: pipeline.threads(stages.PROJECT)
    resources:
        **pipeline.resources(stages.PROJECT),
    params:
        spec=pipeline.spec(stages.PROJECT),
    shell:
        COMMAND
