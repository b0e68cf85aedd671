"""A study's settings, checked against its kind and filled in."""

from collections.abc import Mapping, Sequence
from typing import Any

from probegrid.config.registry import INTERVENTIONS, KINDS, PROBES, Kind
from probegrid.config.validation import choose, schema, with_defaults
from probegrid.errors import UserError
from probegrid.stimuli.templates import load_template

# The protocol of Hanna et al. 2023.
TEMPLATE_SIZE = {"train": 4000, "dev": 1000, "test": 1000}
# Narrow, so that it memorises little (Hewitt and Liang 2019).
_TAGGING_MLP = {"units": 10, "activation": "relu", "l2": [0]}
_TARGETS = {"blimp": ("TARGET", "surprisal"), "treebank": ("VERB", "pair")}
_OF_PAIRS = ("answers", "interventions", "smallest_effect")


def complete_study(given: Mapping[str, Any], seed: int, where: str) -> dict[str, Any]:
    if given["kind"] not in KINDS:
        raise UserError(f"{where}: {given['kind']!r} is no kind. {choose(given['kind'], KINDS)}")
    kind = KINDS[given["kind"]]
    _check_keys(given, kind, where)
    described = schema()["$defs"]["study"]
    study: dict[str, Any] = {"seed": seed} | with_defaults(given, described)
    for key in (*PROBES, "kmeans", "codelength"):
        own = _TAGGING_MLP if (key, study["kind"]) == ("mlp", "tagging") else {}
        study[key] = with_defaults(own | given.get(key, {}), described["properties"][key])
    choices = {
        "probes": (kind.probes, list(PROBES) if kind.supervised else kind.probes),
        "metrics": (kind.metrics, kind.metrics + kind.other_metrics),
        "interventions": (kind.interventions, list(INTERVENTIONS)),
    }
    for key, (default, allowed) in choices.items():
        study[key] = list(given.get(key, default))
        _check_names(study[key], allowed, f"{where}, `{key}`")
    if study["shuffle_labels"]:
        if given.get("interventions"):
            raise UserError(
                f"{where}: `shuffle_labels` checks probes only. Remove `interventions`."
            )
        study["interventions"] = []
    controls = [INTERVENTIONS[name].control for name in study["interventions"]]
    study["interventions"] = list(dict.fromkeys(filter(None, study["interventions"] + controls)))
    if not study["interventions"] and not (study["probes"] and study["metrics"]):
        raise UserError(f"{where}: there is nothing to measure. List a probe and a metric.")
    if study["kind"] == "pairs":
        _complete_pairs(study, where)
    return study


def _check_keys(given: Mapping[str, Any], kind: Kind, where: str) -> None:
    def keys(of: Kind) -> set[str]:
        return {*of.sources, *of.reading, *of.tokenising, *(_OF_PAIRS if of.interventions else ())}

    foreign = set().union(*map(keys, KINDS.values())) - keys(kind) - {"size", "seed"}
    foreign |= {"kmeans"} if kind.supervised else {*PROBES, "codelength", "shuffle_labels"}
    for key in given:
        if key in foreign and given[key] != []:
            raise UserError(
                f"{where}: `{key}` means nothing for `kind: {given['kind']}`. Remove it."
            )
    sources = [key for key in kind.sources if key in given]
    if len(sources) != 1:
        raise UserError(
            f"{where}: it has {' and '.join(f'`{key}`' for key in sources) or 'no stimuli'}. "
            f"Give exactly one of {', '.join(f'`{key}`' for key in kind.sources)}."
        )


def _check_names(names: Sequence[str], allowed: Sequence[str], where: str) -> None:
    for name in names:
        if name not in allowed:
            raise UserError(f"{where}: this kind has no {name!r}. {choose(name, allowed)}")


def _complete_pairs(study: dict[str, Any], where: str) -> None:
    if "template" in study:
        template = load_template(study["template"])
        study["size"] = TEMPLATE_SIZE | study["size"]
        study.setdefault("target", template.target)
        own = study["target"] == template.target
        study.setdefault("answers", template.answers if own else "pair")
    for source, (target, answers) in _TARGETS.items():
        if source in study:
            study.setdefault("target", target)
            study.setdefault("answers", answers)
    if "target" not in study:
        raise UserError(f"{where}: add `target`, the column that the model must predict.")
    study.setdefault("answers", "pair")
