"""The defaults and checks that join several keys: models' names, and what a study's kind needs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from probegrid.config.files import validate
from probegrid.config.kinds import INSIDE, KINDS, SUITE_KEYS, Kind
from probegrid.config.schema import (
    NAME,
    NAME_HINT,
    Config,
    Files,
    Keys,
    Mention,
    Model,
    Size,
    Study,
)
from probegrid.errors import UserError, choose
from probegrid.interventions.outcomes import ESTIMATED
from probegrid.methods.catalogue import Catalogue, catalogue
from probegrid.sites import BY_UNIT, PROBED
from probegrid.stimuli.templates import load_template
from probegrid.studies.series import Member, last_part, members

K = TypeVar("K", bound=Keys)

# Files and folders beside the studies in the results folder.
_RESERVED = ("reference", "scores.tsv", "report.html")
_STOPS = ("tolerance", "stop")
# The protocol of Hanna et al. 2023.
_TEMPLATE_SIZE = {"train": 4000, "dev": 1000, "test": 1000}
# Narrow, so that it memorises little (Hewitt and Liang 2019).
_TAGGING_MLP = {"units": 10, "activation": "relu", "l2": [0.0]}


def complete_config(given: Mapping[str, Any], origin: str) -> Config:
    """The config, with each study's models and defaults filled in. Messages name `origin`."""
    config = validate(given, origin)
    if config.corpora and not Path(config.corpora).expanduser().is_dir():
        raise UserError(
            f"{origin}: `corpora` is {config.corpora}, which is no folder. "
            "Mend the path, or remove the key to have corpora downloaded."
        )
    known: dict[str, Model] = {}
    methods = catalogue(config.plugins)
    shared = _named(config.models, known, config, origin)
    studies: dict[str, Study] = {}
    for study in config.studies:
        where = f"{origin}, study {study.name}"
        if study.name.casefold() in (*_RESERVED, *studies):
            raise UserError(f"{where}: that name is taken. Choose another.")
        models = _named(study.models, known, config, where) or shared
        study = _default(_completed(study, methods, where), seed=config.seed)
        stops = [key for model in models for key, value in model if value and key in _STOPS]
        if study.bounds == "bootstrap" and study.interventions and stops:
            raise UserError(
                f"{where}: `bounds: bootstrap` holds only for a number of pairs that is fixed "
                f"beforehand, and `{stops[0]}` lets the results choose it. Remove one."
            )
        studies[study.name.casefold()] = study.model_copy(update={"models": models})
    return config.model_copy(update={"models": shared, "studies": list(studies.values())})


def _default(keys: K, **defaults: object) -> K:
    """`keys`, with those of `defaults` that the user did not give."""
    return keys.model_copy(update=defaults | {k: getattr(keys, k) for k in keys.model_fields_set})


def _named(
    entries: Sequence[Model], known: dict[str, Model], config: Config, where: str
) -> list[Model]:
    """The entries, each with its name. `known` collects them, so that a name means one model."""
    models: dict[str, Model] = {}
    for entry in (model for given in entries for model in _meant(given, known, where)):
        name = entry.name or last_part(entry.source)
        if not NAME.fullmatch(name):
            raise UserError(
                f"{where}, model {entry.source}: {name!r} cannot name a folder. "
                f"Give it a `name`: {NAME_HINT}."
            )
        entry = _default(entry, name=name, tolerance=config.tolerance, stop=config.stop)
        taken = [f"{other}{end}".casefold() for other in known for end in ("", "-untrained")]
        # One study may ask for a model's untrained baseline or start token where another does not.
        differing = {key for key, value in known.get(name, entry) if value != dict(entry).get(key)}
        same = name in known and differing <= {"untrained", "start_token"}
        clash = (name.casefold() in taken and not same) or f"{name}-untrained" in known
        if clash or name in models or name.endswith(".tsv"):
            raise UserError(
                f"{where}: the model name {name} is taken. Remove that model, or list it as "
                f"{{source: {entry.source}, name: another-name}}."
            )
        known.setdefault(name, entry)
        models[name] = entry
    return list(models.values())


def _meant(entry: Model, known: Mapping[str, Model], where: str) -> list[Model]:
    """An entry's models. One word means a listed model or a whole series, or else a source."""
    if not isinstance(entry, Mention):
        return members(entry, where)
    word, listed = entry.source, list(known.values())
    alone = [model for model in listed if word in (model.name, model.source)]
    if alone and not (isinstance(alone[0], Member) and alone[1:]):
        return alone[:1]
    series = alone[0].series if alone and isinstance(alone[0], Member) else word
    whole: list[Model] = [
        model for model in listed if isinstance(model, Member) and model.series == series
    ]
    return whole or [Model(source=word)]


def _completed(given: Study, methods: Catalogue, where: str) -> Study:
    if given.kind == "behavior":
        given = given.model_copy(update={"kind": "behaviour"})
    if given.kind not in KINDS:
        raise UserError(f"{where}: {given.kind!r} is no kind. {choose(given.kind, KINDS)}")
    kind = KINDS[given.kind]
    _check_keys(given, kind, where)
    _check_roles(given, kind, where)
    if kind.behavioural:
        return _only_scored(given, where)
    if given.shuffle_labels and given.interventions:
        raise UserError(f"{where}: `shuffle_labels` checks probes only. Remove `interventions`.")
    # A boundary lies between the twins' labels, so it needs a probe of those.
    relabelled = "label" in given.model_fields_set
    bounded = [name for name, entry in methods.interventions.items() if entry.probe and relabelled]
    if method := next((name for name in given.interventions if name in bounded), None):
        raise UserError(
            f"{where}: {method} needs a probe of the twins' labels, and `label` has the probes "
            "predict an annotation. Remove one, or give each a study of its own."
        )
    if relabelled and (given.transfer or (given.steer and given.steer.direction == "probe")):
        raise UserError(
            f"{where}: `{'transfer' if given.transfer else 'steer'}` needs a probe of the twins' "
            "labels, and `label` has the probes predict an annotation. Give each its own study."
        )
    usual = [name for name in kind.interventions if name not in bounded]
    if given.has_prompts:  # They have no labels to fit to.
        usual = [name for name in usual if not methods.intervention(name).learns]
        given = _default(given, probes=list(kind.probes) * relabelled)
    study = _default(
        given,
        probes=given.probes if given.has_prompts else list(kind.probes),
        metrics=list(kind.metrics),
        interventions=[] if given.shuffle_labels else usual,
    )
    if kind.interventions:
        study = _with_restored(study, methods)
    listed = [name for name, entry in methods.interventions.items() if not entry.key]
    probes = [name for name, probe in methods.probes.items() if probe.supervised == kind.supervised]
    of_predictions = methods.metrics if kind.interventions else ()
    for key, names, allowed in (
        ("probes", study.probes, probes),
        ("metrics", study.metrics, [*kind.metrics, *kind.other_metrics, *of_predictions]),
        ("interventions", study.interventions, listed),
    ):
        if unknown := next((name for name in names if name not in allowed), None):
            advice = choose(unknown, allowed)
            raise UserError(f"{where}, `{key}`: this kind has no {unknown!r}. {advice}")
    study = _with_implied(study, methods, where)
    if not study.interventions and study.is_probed:
        for metric in sorted({*study.metrics} & {*of_predictions}):
            raise UserError(
                f"{where}: the metric {metric} scores the model's predictions, which probes never "
                "read. List an intervention, such as interchange."
            )
    if not (kind.interventions or study.is_probed):
        raise UserError(f"{where}: there is nothing to measure. List a probe and a metric.")
    fitted = any(methods.intervention(name).cached for name in study.interventions)
    if study.has_prompts and not fitted and (relabelled or not study.is_probed):
        study = _default(study, both_directions=False)
    _check_sites(study, methods, where)
    controls = [methods.intervention(name).control for name in study.interventions]
    run = dict.fromkeys(filter(None, [*study.interventions, *controls]))
    mlp = _default(study.mlp, **_TAGGING_MLP) if study.kind == "tagging" else study.mlp
    study = study.model_copy(update={"interventions": list(run), "mlp": mlp})
    return _with_target(study, where) if study.kind == "pairs" else study


def _with_restored(study: Study, methods: Catalogue) -> Study:
    """`restored` may be listed with the metrics. It comes with any key or method of circuits."""
    inside = any(v != Study.model_fields[k].default for k, v in study if k in INSIDE)
    estimates = {name for name, m in methods.interventions.items() if m.outcome == ESTIMATED}
    asked = inside or "restored" in study.metrics or not estimates.isdisjoint(study.interventions)
    metrics = [metric for metric in study.metrics if metric != "restored"]
    return _default(study.model_copy(update={"metrics": metrics}), restored=asked)


def _with_implied(study: Study, methods: Catalogue, where: str) -> Study:
    """The study, with the interventions that its other keys ask for, and their metrics."""
    for key in ("circuits", "paths", "discover"):
        names = [entry.name.casefold() for entry in getattr(study, key)]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise UserError(f"{where}, `{key}`: two are named {twice}. Give each its own name.")
    given = {key for key, value in study if value}
    implied = [name for name, entry in methods.interventions.items() if entry.key in given]
    if implied and study.shuffle_labels:
        key = methods.intervention(implied[0]).key
        raise UserError(f"{where}: `shuffle_labels` checks probes only. Remove `{key}`.")
    known, metrics = ["log_odds", "probability", *methods.metrics], list(study.metrics)
    for metric in dict.fromkeys(search.metric for search in study.discover):
        if metric not in known:
            raise UserError(
                f"{where}, `discover`: {metric!r} is no metric. {choose(metric, known)}"
            )
        metrics += [metric] * (metric in methods.metrics and metric not in metrics)
    update = {"interventions": [*study.interventions, *implied], "metrics": metrics}
    return study.model_copy(update=update)


def _check_sites(study: Study, methods: Catalogue, where: str) -> None:
    """Refuses a component, a group or a window that would be ignored."""
    regional = [
        method for method in map(methods.intervention, study.interventions) if method.regional
    ]
    edits = [method for method in regional if not method.component]
    for component in (component for component in study.components if component not in PROBED):
        if not any(component in edit.components for edit in edits):
            raise UserError(
                f"{where}, `components`: `{component}` is not probed, and no listed intervention "
                "edits it. Remove it, or list one that does, such as interchange."
            )
    if study.groups and not regional:
        raise UserError(
            f"{where}: `groups` are only edited, and no listed intervention edits regions. "
            "Remove them, or list one that does, such as interchange."
        )
    if study.window == 1:
        return
    if key := next((method.key or method.name for method in regional if method.attributes), ""):
        raise UserError(
            f"{where}: `{key}` takes no `window`, since one layer's edit overwrites what those "
            "below it did and their estimates do not add up. Give each a study of its own."
        )
    edited = {method.component for method in regional if method.component}
    if not edited.union(study.components if edits else ()).difference(BY_UNIT):
        raise UserError(
            f"{where}: `window` would change nothing. It applies to edits of `residual`, "
            "`attention` and `mlp`, and a head is always edited alone. Remove it."
        )


def _check_keys(study: Study, kind: Kind, where: str) -> None:
    known = {*kind.readers, *kind.keys}
    foreign = {key for other in KINDS.values() for key in (*other.readers, *other.keys)} - known
    given = [key for key, value in study if key in study.model_fields_set and value != []]
    if key := next((key for key in given if key in foreign), None):
        raise UserError(f"{where}: `{key}` means nothing for `kind: {study.kind}`. Remove it.")
    sources = [f"`{key}`" for key in kind.readers if key in given]
    if len(sources) != 1 or Files() in (study.files, study.suite):
        raise UserError(
            f"{where}: it has {' and '.join(sources) if sources[1:] else 'no stimuli'}. "
            f"Give exactly one of {', '.join(f'`{key}`' for key in kind.readers)}."
        )


def _check_roles(study: Study, kind: Kind, where: str) -> None:
    """Refuses `columns` that make no layout of this kind, and keys that no role has a use for."""
    roles = set(study.columns.model_dump()) if study.columns else set()
    layouts = [layout.split() for layout in kind.layouts]
    if study.columns and not any(
        {r for r in layout if "?" not in r} <= roles <= {r.rstrip("?") for r in layout}
        for layout in layouts
    ):
        choices = "; ".join(", ".join(layout) for layout in layouts)
        raise UserError(
            f"{where}, `columns`: `kind: {study.kind}` has no layout with the roles "
            f"{', '.join(sorted(roles))}. Choose one, in which a role with a ? may be left out: "
            f"{choices}."
        )
    chat, is_pairs = study.chat, study.kind == "pairs"
    by_token = study.regions == "tokens"
    files = study.suite or study.table or not is_pairs
    faults = {
        "`first_word` numbers the words of the role `critical`. Add that to `columns`": (
            study.first_word != 1 and "critical" not in roles
        ),
        "`regions: tokens` is for prompts. Give `columns` prompt, twin, right and wrong": (
            by_token and not study.has_prompts
        ),
        "`regions: tokens` needs twins of one length. Remove `unequal`": (
            by_token and study.unequal != "drop"
        ),
        "prompts bring their own answers. Remove `target` and `answers`": (
            study.has_prompts and (study.answers or study.target not in ("", "TARGET"))
        ),
        "with prompts, `chat` puts the answer in the reply. Remove `reply_from`": (
            chat and chat.reply_from and study.has_prompts
        ),
        "`chat`: `reply_from` is missing. Add the column that begins the reply": (
            chat and is_pairs and not (chat.reply_from or study.has_prompts)
        ),
        "`where` and `spacing: exact` are for a `table` or a `suite`. Remove them": (
            (study.where or study.spacing == "exact") and not files
        ),
    }
    for fault in (fault for fault, holds in faults.items() if holds):
        raise UserError(f"{where}: {fault}.")


def _only_scored(study: Study, where: str) -> Study:
    """A behaviour or reading study, which lacks even the keys that all other kinds share."""
    shared = (
        "regions",
        "probes",
        "metrics",
        "split_by",
        "size" if study.kind == "reading" else "layers",
    )
    given = (key for key in shared if key in study.model_fields_set and getattr(study, key))
    if key := next(given, None):
        raise UserError(f"{where}: `{key}` means nothing for `kind: {study.kind}`. Remove it.")
    if study.size.train or study.size.dev:
        raise UserError(f"{where}: nothing is trained here. Give `size` only a `test`.")
    return study


def _with_target(study: Study, where: str) -> Study:
    """A pairs study, with the target, the answers and the size that its source brings."""
    if not study.suite and (
        key := next(
            (
                k
                for k in SUITE_KEYS
                if k in study.model_fields_set and getattr(study, k) is not None
            ),
            None,
        )
    ):
        raise UserError(
            f"{where}: `{key}` says how to read a `suite`, and there is none. Remove it."
        )
    if study.suite:  # Its answers are known once it has been read.
        if isinstance(study.suite, str) and Path(study.suite).expanduser().is_dir():
            raise UserError(
                f"{where}: `suite` is the folder {study.suite}. Name one file in it, or one for "
                "each split, as in `suite: {train: train.json, test: test.json}`."
            )
        return _default(study, target="TARGET")
    if study.template:
        template = load_template(study.template, study.encoding)
        given = study.size.model_dump()
        # With folds the sizes add up, so those given are all that is asked for.
        size = study.size if study.folds and any(given.values()) else Size(**_TEMPLATE_SIZE | given)
        study = _default(study.model_copy(update={"size": size}), target=template.target)
        if study.target == template.target:
            study = _default(study, answers=template.answers)
    elif study.blimp:
        study = _default(study, target="TARGET", answers="surprisal")
    elif study.treebank:
        study = _default(study, target="VERB")
    if not study.target:
        raise UserError(f"{where}: add `target`, the column that the model must predict.")
    return _default(study, answers="pair")
