"""YAML read as text, with each value's place kept for error messages."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from probegrid.errors import UserError
from probegrid.text import clean, read_text


@dataclass(frozen=True, slots=True)
class Node:
    """A value that YAML has parsed but not typed, so `no`, `null` and `007` stay words."""

    path: Path
    key: str
    raw: yaml.Node

    def error(self, message: str) -> UserError:
        key = f", `{self.key}`" if self.key else ""
        return UserError(f"{self.path}, line {self.raw.start_mark.line + 1}{key}: {message}")

    @property
    def is_text(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode)

    def text(self) -> str:
        if not self.is_text:
            raise self.error("expected text, not a list or a mapping. Put it in quotation marks.")
        if self.raw.tag.startswith("!"):
            raise self.error("YAML drops a word that starts with `!`. Put it in quotation marks.")
        if not (text := clean(self.raw.value)):
            raise self.error("the value is empty. Fill it in, or quote it if it starts with `#`.")
        if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
            raise self.error("a `\\` escape gives no printable character. Type the character.")
        return text

    def items(self) -> list["Node"]:
        """A list's items. One value stands for a list of one."""
        if not isinstance(self.raw, yaml.SequenceNode):
            if isinstance(self.raw, yaml.ScalarNode) and not self.raw.style and "," in self.text():
                raise self.error("put a list in [brackets], or one text in quotation marks.")
            return [self]
        if not self.raw.value:
            raise self.error("the list is empty. Give at least one item.")
        return [Node(self.path, self.key, item) for item in self.raw.value]

    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item.text() for item in self.items()))

    def mapping(self) -> dict[str, "Node"]:
        if not isinstance(self.raw, yaml.MappingNode) or not self.raw.value:
            raise self.error("expected `key: value` entries, with a space after each colon.")
        children: dict[str, Node] = {}
        for raw_key, value in self.raw.value:
            key = Node(self.path, self.key, raw_key)
            name = key.text()
            if name in children:
                raise key.error(f"`{name}` is given twice. Remove or rename one.")
            children[name] = Node(self.path, f"{self.key}.{name}" if self.key else name, value)
        return children

    def fields(self, required: Sequence[str], optional: Sequence[str] = ()) -> dict[str, "Node"]:
        children = self.mapping()
        for name, child in children.items():
            child.check_known("key", name, (*required, *optional))
        for name in required:
            if name not in children:
                raise self.error(f"the key `{name}` is missing. Add it.")
        return children

    def check_known(self, what: str, name: str, known: Collection[str]) -> None:
        if name not in known:
            raise self.error(f"unknown {what} `{name}`. Use one of: {', '.join(sorted(known))}.")


def read_nodes(path: Path) -> Node:
    try:
        raw = yaml.compose(read_text(path), Loader=yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise UserError(f"{path} is not valid YAML: {cause} Mend that line.") from None
    except (ValueError, OverflowError):
        raise UserError(f"{path} has a `\\` escape that is no character. Remove it.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply. Check its brackets.") from None
    if raw is None:
        raise UserError(f"{path} is empty. See docs/templates.md for what it must hold.")
    return Node(path, "", raw)
