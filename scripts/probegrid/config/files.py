"""Config files: strict YAML, and one plain message for the first key that is wrong."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from probegrid.config.schema import Config
from probegrid.errors import UserError, choose
from probegrid.text import read_text

# What was expected, by the name of pydantic's error.
_TYPES = {
    "list_type": "a list, such as [a, b]",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "string_type": "text",
    **dict.fromkeys(("float_type", "finite_number"), "a number, such as 0.001"),
    **dict.fromkeys(("dict_type", "model_type"), "keys with values"),
}


class _Loader(yaml.SafeLoader):
    """Refuses two slips that YAML lets pass: a repeated key, and a number in another base."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise UserError(
                        f"line {key.start_mark.line + 1}: `{key.value}` is given twice, "
                        "and only the last would count. Remove one."
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        if re.fullmatch(r"[-+]?0[0-9_]+|.*:.*", node.value):
            raise UserError(
                f"line {node.start_mark.line + 1}: YAML would read {node.value} in another base. "
                "Write a plain number, or put quotation marks around a word."
            )
        return super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)


def read_config(path: Path) -> dict[str, Any]:
    """The mapping that a YAML file holds, not yet validated."""
    text = read_text(path)
    try:
        config = yaml.load(text, _Loader)
    except UserError as error:
        raise UserError(f"{path}, {error}") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise UserError(
            f"{place}: this is not YAML ({cause}). Indent with spaces, and quote odd text."
        ) from None
    if not isinstance(config, dict):
        raise UserError(f"{path} holds no settings. Give it `models:` and `studies:`.")
    return config


def validate(given: Mapping[str, Any], origin: str) -> Config:
    """The mapping as a `Config`. A message names `origin` and the key's place in it."""
    try:
        return Config.model_validate(dict(given))
    except ValidationError as errors:
        error = errors.errors()[0]
    steps = error["loc"][:-1] if error["type"] == "missing" else error["loc"]
    # Steps in brackets are pydantic's own, such as the member of a union.
    place = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in steps if str(k)[:1] != "[")
    raise UserError(f"{origin}{', ' + place[1:] if place else ''}: {_explain(error)}")


def _explain(error: ErrorDetails) -> str:
    kind, found, context = error["type"], error["input"], error.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "missing":
        return f"`{error['loc'][-1]}` is missing. Add it."
    if kind == "literal_error":
        choices = re.findall(r"'(\w+)'", context["expected"])
        return f"{found!r} is not allowed. {choose(str(found), choices)}"
    if kind == "string_type" and not isinstance(found, list | dict):
        return f"YAML read this as {found!r}, not as text. Fill it in, within quotation marks."
    if kind in _TYPES:
        return f"{found!r} should be {_TYPES[kind]}. Change it."
    if kind == "greater_than_equal":
        return f"{found!r} is less than the minimum of {context['ge']}. Change the value."
    if kind in ("too_short", "too_long") and found:
        wanted = context.get("min_length") or context["max_length"]
        return f"it lists {len(found)}, and must list {wanted}. Change it."
    if kind.endswith("too_short"):
        return "it is empty. Fill it in, or remove the key."
    return f"{found!r} {error['msg'].removeprefix('Input ')}. Change the value."
