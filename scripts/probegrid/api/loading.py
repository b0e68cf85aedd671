"""A results folder's tables, caches and probes. `model` is the short name that its paths use."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from probegrid.activations.cache import open_cache
from probegrid.errors import UserError
from probegrid.interventions.outcomes import Outcomes, step
from probegrid.jobs.records import check_record
from probegrid.jobs.stage import RESULTS, Output
from probegrid.probes.probe import Probe
from probegrid.scores.frames import read_table
from probegrid.sites import RESIDUAL, Site
from probegrid.stages.activations import Extract, Tokenise
from probegrid.stages.behaviour import Surprisals
from probegrid.stages.interventions import Sweep
from probegrid.stages.probes import FitProbe, stored_at
from probegrid.stages.tables import Gather, ListItems
from probegrid.tokens.items import Items


def load_scores(results: str | Path = "results") -> pd.DataFrame:
    """Every score of every study and model, one a row."""
    return read_table(_find(results, Gather.scores))


def load_items(study: str, model: str, results: str | Path = "results") -> pd.DataFrame:
    """Each test item's outcome in each cell."""
    table = read_table(_find(results, ListItems.table, study=study, model=model))
    for column in table.columns[table.columns.get_loc("layer") + 1 :]:  # The metrics come next.
        if column.startswith("#") or column in ("fold", "component"):
            break
        table[column] = table[column].replace("", None).astype("float64")
    return table


def load_surprisals(study: str, model: str, results: str | Path = "results") -> pd.DataFrame:
    """Each region's surprisal in bits, for every sentence of a behaviour study."""
    return read_table(_find(results, Surprisals.table, study=study, model=model), ["surprisal"])


def load_words(study: str, model: str, results: str | Path = "results") -> pd.DataFrame:
    """Each word's surprisal and entropy in bits, with the other columns of the user's table."""
    path = _find(results, Surprisals.words, study=study, model=model)
    return read_table(path, ["position", "surprisal", "entropy", "tokens"])


def load_cache(
    study: str,
    model: str,
    region: str,
    layer: int,
    results: str | Path = "results",
    component: str = RESIDUAL,
    head: str = "",
) -> tuple[pd.DataFrame, np.ndarray]:
    """A cell's rows, with their stimulus, token, label and split, and their states [row, width].

    The component `head` has all of the layer's heads side by side, unless `head` names one.
    """
    inside = {} if component == RESIDUAL else {"component": component}
    path = _find(results, Extract.caches, study=study, model=model, layer=layer, **inside)
    with open_cache(path, layer) as cache:
        if head:
            names = [Site.at(layer, component, number).unit for number in range(cache.units)]
            if head not in names:
                raise UserError(f"{path} has no head {head!r}. Choose from {names}.")
            cache = cache.of_unit(names.index(head))
        if region not in cache.regions:
            raise UserError(f"{path} has no region {region!r}. Choose from {cache.regions}.")
        run = cache.run(region)
        rows = {name: cache.file[name][run] for name in ("item", "token")}
        rows |= {name: cache.file[name].asstr()[run] for name in ("stimulus", "label", "split")}
        return pd.DataFrame(rows), cache.states(run)


def load_probe(
    study: str,
    model: str,
    region: str,
    layer: int,
    method: str = "linear",
    results: str | Path = "results",
    fold: int | None = None,
    component: str = RESIDUAL,
    head: str = "",
) -> tuple[Probe, list[str]]:
    """A cell's fitted probe, and the label of each column of its `log_probabilities(states)`.

    With `folds` it has seen every pair, unless `fold` asks for the one that scored that fold.
    """
    if head and component == RESIDUAL:
        raise UserError(f"The residual stream has no head {head!r}. Add component='head'.")
    cell = {"study": study, "model": model, "method": method, "layer": layer}
    cell |= {"region": region} if component == RESIDUAL else {"component": component}
    store = _find(results, FitProbe.probe, **cell)
    if not (path := stored_at(store, Site(region, layer, component, head))).exists():
        raise UserError(f"{store} has no probe of {region!r} and the head {head!r}.")
    with path.open("rb") as file, np.load(file) as arrays:
        labels = arrays["labels"].tolist() if "labels" in arrays else None
    labels = labels or Items.load(_find(results, Tokenise.items, **cell)).labels
    return Probe.load(path, fold), labels


def load_direction(
    study: str,
    model: str,
    region: str,
    layer: int,
    method: str = "mean",
    results: str | Path = "results",
    labels: Sequence[str] = (),
    source: str = "",
    component: str = RESIDUAL,
    head: str = "",
) -> np.ndarray:
    """A fitted direction [width], from the first of two `labels` toward the second.

    It is what steering adds at strength 1. The labels are by default the study's first two, as its
    table has them. `method` is mean, probe, das or the intervention that fitted it, and `source` a
    value of the annotation of `transfer`.
    """
    run = {"study": study, "model": model}
    known = Items.load(items := _find(results, Tokenise.items, **run)).labels
    if len(labels := list(labels) or known[:2]) != 2 or not set(labels) <= set(known):
        raise UserError(f"`labels` is {labels}. Give two of {known}.")
    wanted, found = [source, region, str(layer), component, head], set[str]()
    folder = items.parents[1] / "sweeps"
    for file in (*sorted(folder.glob(f"*/{layer}.npz")), *sorted(folder.glob("*/all.npz"))):
        outcomes = Outcomes.load(file)
        for (name, *place), points in zip(outcomes.fitted.tolist(), outcomes.points, strict=True):
            found |= {name} if place == wanted else set()
            if place == wanted and method in (name, file.parent.name):
                inside = {"layer": layer} if file.stem != "all" else {}
                _find(results, Sweep.outcomes, **run, method=file.parent.name, **inside)
                start, end = (
                    points[:, known.index(label), ~np.isnan(points[0, 0])] for label in labels
                )
                return step(*(end - start))
    fix = f"Choose from {sorted(found)}." if found else "Add `steer` to the study, and run it."
    raise UserError(f"{folder} has no direction {method!r} at {region} in layer {layer}. {fix}")


def _find(results: str | Path, output: Output, **wildcards: object) -> Path:
    """The path of an output, once it is known to exist and not to be stale."""
    planned = output.path(wildcards)
    path = Path(results) / planned.relative_to(RESULTS)
    if not path.is_file():
        raise UserError(f"{path} does not exist. Check the names, or run the study first.")
    check_record(planned, Path(results))
    return path
