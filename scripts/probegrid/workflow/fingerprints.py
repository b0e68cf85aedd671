"""A fingerprint of just the library code that a job uses. Snakemake does not watch imports."""

import ast
import sys
from functools import cache
from pathlib import Path

from probegrid.workflow.memo import digest, remembered

_ROOT = Path(__file__).parents[2]
# These decide how a job is run and reported, and never what it gives.
_NEUTRAL = {"probegrid.jobs.job", "probegrid.errors", "probegrid.clock", "probegrid.memory"}


@cache
def fingerprint(*modules: str) -> str:
    """Covers the modules and all of the library that they import, but no comment or docstring."""
    hashes: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in hashes and module not in _NEUTRAL:
            hashes[module], imported = _read(module)
            waiting += [name for name in imported if _path(name).is_file()]
    return digest(hashes)[:16]


def _path(module: str) -> Path:
    return _ROOT / f"{module.replace('.', '/')}.py"


@cache
def _read(module: str) -> tuple[str, list[str]]:
    source = _path(module).read_text(encoding="utf-8")
    return remembered([source, sys.version], lambda: _parse(source))


def _parse(source: str) -> tuple[str, list[str]]:
    tree, imported = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [str(node.module), *(f"{node.module}.{a.name}" for a in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :] or [ast.Pass()]
    return digest(ast.unparse(tree)), [name for name in imported if name.startswith("probegrid.")]
