"""The files in which one stage leaves a dataclass for the next."""

from pathlib import Path
from typing import Self

from pydantic import TypeAdapter


class JsonFile:
    """Gives a dataclass `save` and `load`, as a JSON object of its fields."""

    def save(self, path: Path) -> None:
        path.write_bytes(TypeAdapter(type(self)).dump_json(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return TypeAdapter(cls).validate_json(path.read_bytes())
