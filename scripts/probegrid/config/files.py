"""Reading config files strictly: YAML on its own lets several slips pass in silence."""

import re
from pathlib import Path
from typing import Any

import yaml

from probegrid.errors import UserError
from probegrid.text import read_text


class _Loader(yaml.SafeLoader):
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
