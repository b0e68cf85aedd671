"""Every method that a config can name: the built-in ones, and those of its `plugins`.

A plug-in may import torch, and planning must not. So a process of its own reads the declarations,
which are remembered until a Python file beside the plug-in changes.
"""

import importlib
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from probegrid.config.schema import PROBE_METRICS
from probegrid.errors import UserError, choose
from probegrid.jobs.fingerprints import fingerprint
from probegrid.jobs.hashes import file_hash, files_hash, remembered
from probegrid.jobs.plugins import load_plugin
from probegrid.methods.interface import Intervention, Method, ProbeMethod, declaration
from probegrid.sites import LISTED

# Figures give the methods their colours in this order, so each looks the same whichever others run.
_BUILT_IN = (
    "interchange", "reflection", "directions", "leace", "ablations", "attribution", "lens", "paths",
    "circuits", "discovery", "steering", "transfer", "probes",
)  # fmt: skip
_KINDS = {kind.__name__: kind for kind in (Method, Intervention, ProbeMethod)}
# The tables' columns and metrics, and the names of other figures and files.
_TAKEN = {
    *PROBE_METRICS, "none", "untouched", "item", "stimulus", "text", "label", "method", "region",
    "layer", "fold", "component", "head", "p_error", "p_correct", "error_share", "error_rate",
    "log_odds", "surprisal", "surprisal_change", "answer_log_odds", "restored", "retained",
    "effect", "recovered_share", "pairwise_accuracy", "choice_error", "train_accuracy",
    "control_accuracy", "majority", "uniform_codelength", "majority_codelength", "subsets",
    "verdicts", "methods", "probe_vs_effect", "probe_accuracy", "probe_subsets", "circuit", "lens",
    "tsne", "effects", "words", "reading_time", "gain", "probability", "cost",
    "wrong_way", "steering",
}  # fmt: skip


@dataclass(frozen=True)
class Catalogue:
    """Methods by name."""

    interventions: dict[str, Intervention]
    probes: dict[str, ProbeMethod]
    metrics: dict[str, Method]

    def intervention(self, method: str) -> Intervention:
        """Returns the intervention behind a table's `method`, such as `path:direct`."""
        return self.interventions[method.partition(":")[0]]


def catalogue(plugins: Sequence[str] = ()) -> Catalogue:
    """Returns the built-in methods, followed by those of the files `plugins`."""
    methods = {method.name.casefold(): method for method in _built_in()}
    for plugin in plugins:
        for method in _of_plugin(Path(plugin).expanduser()):
            if method.name.casefold() in (*methods, *_TAKEN):
                raise UserError(f"{plugin}: the name {method.name} is taken. Rename the function.")
            methods[method.name.casefold()] = method

    def of_kind(kind: type[Method]) -> dict[str, Any]:
        return {method.name: method for method in methods.values() if type(method) is kind}

    return Catalogue(of_kind(Intervention), of_kind(ProbeMethod), of_kind(Method))


@cache
def _built_in() -> list[Method]:
    modules = (importlib.import_module(f"{__package__}.{name}") for name in _BUILT_IN)
    return [
        method
        for module in modules
        for _, method in _declared(module)
        if method.code.startswith(f"{module.__name__}:")
    ]


def _declared(module: ModuleType) -> Iterator[tuple[str, Method]]:
    named = ((name, declaration(value)) for name, value in vars(module).items() if callable(value))
    return ((name, method) for name, method in named if isinstance(method, Method))


def _of_plugin(path: Path) -> list[Method]:
    if path.suffix != ".py":
        raise UserError(f"`plugins`: {path} is no Python file. Name one that ends in `.py`.")
    beside = [*sorted(path.parent.glob("*.py")), *sorted(path.parent.glob("*/__init__.py"))]
    key = [path, file_hash(path), [files_hash([file]) for file in beside]]
    found = remembered([key, fingerprint(f"{__name__}:_main")], lambda: _read_apart(path))
    return [_KINDS[kind](**declared) for kind, declared in found]


def _read_apart(path: Path) -> Any:
    library = str(Path(__file__).parents[2])
    start = f"import sys; sys.path.append({library!r}); from {__name__} import _main; _main()"
    done = subprocess.run([sys.executable, "-P", "-c", start, path], stdout=subprocess.PIPE)
    if done.returncode:
        raise UserError(f"{path} crashed Python as it was imported. Try `python {path}`.")
    if isinstance(found := json.loads(done.stdout.splitlines()[-1]), str):
        raise UserError(found)
    return found


def _main() -> None:
    """Prints a last line with the declarations of a plug-in as JSON, or with its fault."""
    path, found = Path(sys.argv[1]), list[object]()
    try:
        for method in _checked(path, _declared(load_plugin(path))):
            data = {field.name: getattr(method, field.name) for field in fields(method)}
            found.append(
                [type(method).__name__, {k: v for k, v in data.items() if not callable(v)}]
            )
        if not found:
            raise UserError(
                f"{path} declares no method. Put `@api.intervention`, `@api.metric` or "
                "`@api.probe` above a function."
            )
    except UserError as error:
        print("\n" + json.dumps(str(error)))
    else:
        print("\n" + json.dumps(found, default=str))


def _checked(path: Path, declared: Iterable[tuple[str, Method]]) -> Iterator[Method]:
    """A plug-in's methods, named as the file names them."""
    for name, method in declared:
        if method.code.startswith("probegrid."):  # It has imported one of ours.
            continue
        where = f"{path}, {name}"
        if method.cites:
            raise UserError(f"{where}: `cites` is for our references. Cite in the docstring.")
        if isinstance(method, Intervention):
            for component in sorted({*method.components} - {*LISTED}):
                raise UserError(
                    f"{where}: {component!r} is no component. {choose(component, LISTED)}"
                )
            if method.probe not in ("", "linear"):
                raise UserError(f'{where}: only `probe="linear"` has a direction. Use that.')
        reads = [method.reads] if isinstance(method.reads, str | Path) else method.reads
        sentence = f"{name}: {method.sentence}" if method.sentence else f"{name} is our own method"
        title = method.title or (f"{name} probe" if isinstance(method, ProbeMethod) else "")
        yield replace(
            method, name=name, code=f"{path}:{name}", sentence=sentence, title=title, reads=reads
        )
