for target_name, named_target in pipeline.plan.targets().items():

    rule:
        name:
            target_name
        input:
            named_target.files,

    list(workflow.rules)[-1].docstring = named_target.help
