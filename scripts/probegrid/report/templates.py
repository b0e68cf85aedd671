"""The page's templates."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markupsafe import Markup

# Backticks inside quotation marks are the user's own.
_CODE = re.compile(r"""(?<!\w)(['"]).*?\1(?!\w)|`([^`]+)`""")


def with_code(message: str) -> Markup:
    """One of our messages as HTML, with what it has in backticks set as code."""
    parts, done = [], 0
    for found in (match for match in _CODE.finditer(message) if match[2]):
        parts += [message[done : found.start()], Markup("<code>{}</code>").format(found[2])]
        done = found.end()
    return Markup().join([*parts, message[done:]])


# Every value is escaped, so users' text stays text.
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parents[1] / "data/report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters["with_code"] = with_code
