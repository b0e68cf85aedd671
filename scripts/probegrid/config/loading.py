"""A whole config, validated and filled in."""

from collections.abc import Mapping, Sequence
from os.path import normpath
from pathlib import Path
from typing import Any

from probegrid.config.studies import complete_study
from probegrid.config.validation import check_name, schema, validate, with_defaults
from probegrid.errors import UserError

# Files and folders beside the studies in the results folder.
_RESERVED = ("reference", "scores.tsv", "report.html")
_PATHS = (
    "corpora", "models", "source", "template", "table", "blimp", "treebank", "train", "dev", "test",
)  # fmt: skip
_TRAINED = {"untrained": False}


def complete_config(given: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """`models` becomes a mapping by name, and each study's `models` a list of those names."""
    validate(given, origin)
    config = with_defaults(given, schema())
    _check_paths(given, origin)
    _check_surroundings(config, origin)
    models: dict[str, dict[str, Any]] = {}
    shared = _add_models(models, given["models"], origin)
    studies: dict[str, dict[str, Any]] = {}
    for entry in given["studies"]:
        where = f"{origin}, study {entry['name']}"
        if entry["name"].casefold() in (*_RESERVED, *studies):
            raise UserError(f"{where}: that name is taken. Choose another.")
        study = complete_study(entry, config["seed"], where)
        own = _add_models(models, entry.get("models", []), where) or shared
        study["models"], study["untrained"] = list(own), [name for name in own if own[name]]
        studies[entry["name"].casefold()] = study
    used = {name: models[name] for study in studies.values() for name in study["models"]}
    return config | {"models": used, "studies": list(studies.values())}


def _add_models(
    models: dict[str, dict[str, Any]], entries: Sequence[Any], where: str
) -> dict[str, bool]:
    """The entries' names, each with whether it has an untrained baseline."""
    names: dict[str, bool] = {}
    for entry in entries:
        if isinstance(entry, str):
            known = [m for m in models.values() if entry in (m["name"], m["source"])]
            entry = known[0] if known else {"source": entry}
        name = (
            entry.get("name") or Path(normpath(Path(entry["source"]).expanduser().absolute())).name
        )
        check_name(name, f"{where}, model {entry['source']}")
        entry = entry | {"name": name}
        taken = [f"{m['name']}{end}" for m in models.values() for end in ("", "-untrained")]
        same = name in models and {**models[name], **_TRAINED} == {**entry, **_TRAINED}
        clash = name.casefold() in map(str.casefold, taken) and not same
        if clash or name in names or name.endswith(".tsv") or f"{name}-untrained" in models:
            raise UserError(
                f"{where}: the model name {name} is taken. Remove that model, or list it as "
                f"{{source: {entry['source']}, name: another-name}}."
            )
        models.setdefault(name, entry)
        names[name] = entry.get("untrained", False)
    return names


def _check_paths(value: Any, origin: str, is_path: bool = False) -> None:
    """Refuses the few texts on which `Path` itself would fail."""
    if isinstance(value, Mapping):
        for key, own in value.items():
            _check_paths(own, origin, key in _PATHS)
    elif isinstance(value, list):
        for own in value:
            _check_paths(own, origin, is_path)
    elif is_path and isinstance(value, str):
        try:
            Path(value).expanduser().resolve()
        except (RuntimeError, ValueError):
            raise UserError(
                f"{origin}: {value!r} is no usable path. If a file's name starts with `~`, "
                "put `./` before it."
            ) from None


def _check_surroundings(config: Mapping[str, Any], origin: str) -> None:
    if config["corpora"] and not Path(config["corpora"]).expanduser().is_dir():
        raise UserError(
            f"{origin}: `corpora` is {config['corpora']}, which is no folder. "
            "Mend the path, or remove the key to have corpora downloaded."
        )
    if "colormap" in config["figures"]:
        from probegrid.figures.style import Style

        Style(**config["figures"])
