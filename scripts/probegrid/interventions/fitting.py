"""From an intervention to a patch at each site, with whatever it fits on the training items."""

import hashlib
import io
import pickle
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from probegrid.activations.cache import Cache
from probegrid.engines.treatments import Activations, Edit, Patch, own_twin
from probegrid.errors import UserError
from probegrid.interventions import calls
from probegrid.interventions.outcomes import step
from probegrid.interventions.rows import Rows
from probegrid.interventions.sweep import Task
from probegrid.jobs.plugins import blamed, place_of_function
from probegrid.probes.probe import Probe, Store
from probegrid.sites import Site
from probegrid.tokens.items import Items
from probegrid.tokens.trials import Trial
from probegrid.usage import CLOCK

if TYPE_CHECKING:
    import pandas as pd

    from probegrid.methods.interface import Intervention


@dataclass(frozen=True)
class Training:
    """What an intervention may fit its edit at `site` on. It has no item that it is scored on.

    Of the `scored` trials, it may use only where their regions lie.
    """

    task: Task
    items: Items
    caches: Mapping[Site, Cache] = field(default_factory=dict)  # By whole site.
    probes: Mapping[Site, Store] = field(default_factory=dict)
    seed: int = 0
    scored: Sequence[Trial] = ()
    table: Rows | None = None
    fold: int | None = None  # With `folds`, the one that the edit is for.
    site: Site = field(default=Site.at(0))

    @cached_property
    def values(self) -> Tensor:
        """The values [token, width] of the region's tokens in the training items."""
        states = self.cache.states(self.cache.run(self.site.region))
        return torch.from_numpy(states[self._kept]).to(self.task.engine.device)

    @property
    def labels(self) -> Tensor:
        """Each token's label, as an index into `label_names`."""
        return self.task.engine.indices(np.array(self.items.label)[self._token_items])

    @property
    def label_names(self) -> list[str]:
        """The labels as the table has them."""
        return self.items.labels

    @property
    def means(self) -> Tensor:
        """Each label's mean values [label, width]."""
        member = torch.nn.functional.one_hot(self.labels, len(self.label_names)).to(self.values)
        return member.T @ self.values / member.sum(0).clamp(min=1)[:, None]

    @property
    def rows(self) -> "pd.DataFrame":
        """Each token's row of the study's table."""
        assert self.table is not None
        return self.table(torch.tensor(self._token_items))

    @property
    def probe(self) -> tuple[Tensor, Tensor]:
        """The weights [label, width] and biases [label] of the site's linear probe."""
        if self.site not in self.probes:
            raise UserError('`train.probe` needs `probe="linear"` in the decorator. Add it.')
        probe = Probe.load(self.probes[self.site], self.fold)
        tensor = partial(torch.as_tensor, dtype=torch.float32, device=self.task.engine.device)
        return tensor(probe.weights[0]).T, tensor(probe.biases[0])

    @cached_property
    def cache(self) -> Cache:
        """The site's cache: for a unit, that unit's columns."""
        return self.caches[self.site.whole].of_unit(self.site.number)

    @cached_property
    def _kept(self) -> np.ndarray:
        return self.items.for_fitting(self.fold)[self.cache.items(self.site.region)]

    @cached_property
    def _token_items(self) -> np.ndarray:
        return self.cache.items(self.site.region)[self._kept]


class Direction(NamedTuple):
    """The points [label, width] that a method gave the labels, and their training means."""

    points: Tensor
    means: Tensor

    def step(self, start: Tensor, end: Tensor) -> Tensor:
        """Returns v [token, width] from one label toward another, given each token's two."""
        return step(self.points[end] - self.points[start], self.means[end] - self.means[start])


class Fitted(NamedTuple):
    """Each site's patch, all that was fitted for them, and any direction among that."""

    patches: dict[Site, Patch]
    parameters: object
    directions: dict[Site, Direction]


def fit_patches(
    function: Callable[..., Any],
    sites: Sequence[Site],
    training: Training,
    along: Callable[[Activations, Direction], Tensor] | None = None,
) -> Fitted:
    """Fits an intervention. With folds, an item gets the edit fitted on the other folds.

    `along` is another edit, which takes the intervention's direction and needs no twin.
    """
    method: Intervention = vars(function)["probegrid_method"]
    items, task, parameters = training.items, training.task, list[object]()
    directions: dict[Site, Direction] = {}

    def fit(training: Training) -> list[Edit]:
        given: list[tuple[Any, ...]] = [()] * len(sites)
        if method.fit:
            with CLOCK.mathematics(), blamed(function):
                fitted = method.fit(replace(training, site=site) for site in sites)
            given = [(each,) for each in fitted]
            parameters.append(fitted)
        for site, (each,) in zip(sites, given, strict=True) if method.direction else ():
            means = replace(training, site=site).means
            directions[site] = Direction(_points(function, each, means), means)
        if along:
            return [partial(calls.edit, along, (directions[site],), None) for site in sites]
        return [partial(calls.edit, function, each, training.table) for each in given]

    if method.learns and items.fold:
        by_fold = {}
        for fold in items.folds():
            others = [trial for trial in task.trials if items.fold[trial.item] != fold]
            by_fold[fold] = fit(replace(training, task=replace(task, trials=others), fold=fold))
        fold_of = task.engine.indices(items.fold)
        edits: Sequence[Edit] = [
            partial(_by_fold, fold_of, {fold: each[index] for fold, each in by_fold.items()})
            for index in range(len(sites))
        ]
        parameters.append(items.fold)
        if method.direction:  # The one that is kept has seen every pair.
            fit(training)
    else:
        edits = fit(training)
    donor = None if along else method.donor(training) if method.donor else own_twin
    patches = {
        site: Patch(
            site._replace(component=method.edits or site.component),
            edit,
            donor,
            contrastive=method.contrastive and not along,
        )
        for site, edit in zip(sites, edits, strict=True)
    }
    return Fitted(patches, parameters, directions)


def _points(function: Callable[..., Any], fitted: Any, means: Tensor) -> Tensor:
    points = fitted[0] if isinstance(fitted, tuple) else fitted
    if getattr(points, "shape", None) != means.shape:
        raise UserError(
            f"{place_of_function(function)}: with `direction`, `fit` returns a point for each "
            f"label. Return a tensor [label, width], here {list(means.shape)}."
        )
    return torch.as_tensor(points).detach().to(means)


def _by_fold(fold_of: Tensor, edits: Mapping[int, Edit], site: Activations) -> Tensor:
    edited, folds = site.values.clone(), fold_of[site.items]
    for fold in folds.unique().tolist():
        edited[folds == fold] = edits[fold](site[folds == fold])
    return edited


class _ByValue(pickle.Pickler):
    """Torch's own pickle of a tensor holds its address."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Tensor):
            return np.array, (value.detach().cpu().double().numpy(),)
        return NotImplemented


def content_of(parameters: object) -> str:
    """Returns a hash of what was fitted. What cannot be pickled matches nothing."""
    data = io.BytesIO()
    try:
        _ByValue(data).dump(parameters)
    except Exception:  # Each object that cannot be pickled fails in its own way.
        return uuid.uuid4().hex
    return hashlib.sha256(data.getbuffer()).hexdigest()
