"""Checking a config against the schema, with one plain message for the first fault."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError, validators

from probegrid.errors import UserError

_TYPES = {
    "array": "a list, such as [a, b]",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number, such as 0.001",
    "object": "keys with values",
    "string": "text",
}
# JSON Schema takes 3.0 for a whole number, and knows nothing of YAML's .nan and .inf.
_STRICT = {
    "integer": lambda _, value: type(value) is int,
    "number": lambda _, value: type(value) is int or _is_finite_float(value),
}
_Validator = validators.extend(
    Draft202012Validator, type_checker=Draft202012Validator.TYPE_CHECKER.redefine_many(_STRICT)
)


def _is_finite_float(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)


@cache
def schema() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_name("schema.yaml").read_text(encoding="utf-8"))


def with_defaults(given: Mapping[str, Any], described: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, over the defaults of the object that `described` is the schema of."""
    own = described["properties"].items()
    return {key: rule["default"] for key, rule in own if "default" in rule} | dict(given)


def validate(config: Any, origin: str) -> None:
    errors = _Validator(schema()).iter_errors(config)
    # A misspelt key also makes the right one missing, and the spelling is the news.
    error = min(errors, key=lambda e: e.validator != "additionalProperties", default=None)
    if error:
        place = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in error.absolute_path)
        raise UserError(f"{origin}{', ' + place[1:] if place else ''}: {_explain(error)}")


def choose(name: str, choices: Iterable[str]) -> str:
    """The advice for an unknown name."""
    choices = list(choices)
    close = get_close_matches(name.lower(), [choice.lower() for choice in choices], 1)
    meant = [choice for choice in choices if choice.lower() in close]
    return f"Did you mean `{meant[0]}`?" if meant else f"Choose from {', '.join(choices)}."


def _explain(error: ValidationError) -> str:
    found: Any = error.instance
    rule: Any = error.schema
    wanted: Any = error.validator_value
    if error.validator == "additionalProperties":
        key = next(str(key) for key in found if key not in rule["properties"])
        return f"`{key}` is no key here. {choose(key, rule['properties'])}"
    if error.validator == "required":
        return f"`{next(key for key in wanted if key not in found)}` is missing. Add it."
    if error.validator == "enum":
        choices = [choice for choice in wanted if choice is not None]
        return f"{found!r} is not allowed. {choose(str(found), choices)}"
    if error.validator == "pattern":
        return f"{found!r} is not allowed. Use {rule['hint']}."
    if error.validator == "type":
        return _wrong_type(found, [wanted] if isinstance(wanted, str) else wanted)
    return f"{error.message}. Change the value."


def _wrong_type(found: Any, wanted: Sequence[str]) -> str:
    if "string" in wanted and not isinstance(found, list | dict):
        return f"YAML read this as {found!r}, not as text. Fill it in, within quotation marks."
    return f"{found!r} should be {' or '.join(_TYPES[name] for name in wanted)}. Change it."


def check_name(name: str, where: str) -> None:
    rule = schema()["$defs"]["name"]
    if not re.match(rule["pattern"], name):
        raise UserError(
            f"{where}: {name!r} cannot name a folder. Give it a `name`: {rule['hint']}."
        )
