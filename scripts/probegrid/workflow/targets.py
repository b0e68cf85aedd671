"""The named targets: one for each study, model and figure."""

import re
from dataclasses import dataclass, field

from probegrid.workflow.plan import Plan


@dataclass(frozen=True)
class Target:
    help: str
    files: list[str] = field(default_factory=list)


def named_targets(plan: Plan) -> dict[str, Target]:
    found: dict[tuple[str, str], Target] = {}
    for path, (study, model, figure) in plan.finals.items():
        for kind, name, text in (
            ("study", study, f"The tables and figures of the study {study}, on all its models."),
            ("model", model, f"The tables and figures of the model {model}, in every study."),
            ("figure", figure, f"The figure {figure} of every study and model, and no more."),
        ):
            if name:
                found.setdefault((kind, name), Target(text)).files.append(path)
    targets: dict[str, Target] = {}
    for (kind, name), target in found.items():
        targets[rule_name(f"{kind}_{name}", targets)] = target
    return targets


def rule_name(wanted: str, taken: dict[str, Target]) -> str:
    """
    >>> rule_name("model_SmolLM2-135M", {})
    'model_SmolLM2_135M'
    """
    name = re.sub(r"\W", "_", wanted)
    return rule_name(f"{name}_", taken) if name in taken else name
