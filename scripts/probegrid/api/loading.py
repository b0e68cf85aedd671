"""A results folder's tables, caches and probes. `model` is the short name that its paths use."""

from pathlib import Path

import numpy as np
import pandas as pd

from probegrid.activations.cache import open_cache
from probegrid.errors import UserError
from probegrid.jobs.records import check_record
from probegrid.jobs.stage import RESULTS, Output
from probegrid.probes.probe import Probe
from probegrid.scores.frames import read_table
from probegrid.sites import RESIDUAL, Site
from probegrid.stages.activations import Extract, Tokenise
from probegrid.stages.behaviour import Surprisals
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


def _find(results: str | Path, output: Output, **wildcards: object) -> Path:
    """The path of an output, once it is known to exist and not to be stale."""
    planned = output.path(wildcards)
    path = Path(results) / planned.relative_to(RESULTS)
    if not path.is_file():
        raise UserError(f"{path} does not exist. Check the names, or run the study first.")
    check_record(planned, Path(results))
    return path
