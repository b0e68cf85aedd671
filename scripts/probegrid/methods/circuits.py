"""Whether a circuit is necessary and sufficient (Wang et al. 2023), beside random sets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from probegrid.config.description import Sentence
from probegrid.errors import UserError
from probegrid.graph import read_circuit
from probegrid.interventions.outcomes import RETAINED, Outcomes
from probegrid.interventions.scope import Design, Scope
from probegrid.methods.ablations import mean
from probegrid.methods.interchange import interchange
from probegrid.methods.interface import experiment
from probegrid.sites import CIRCUIT, NO_LAYER, Site
from probegrid.text import listing

if TYPE_CHECKING:
    from torch import Tensor

    from probegrid.config.schema import Study
    from probegrid.engines.engine import Engine
    from probegrid.engines.treatments import Activations, Edit
    from probegrid.interventions.experiment import Experiment
    from probegrid.models.card import ModelCard
    from probegrid.report.findings import Evidence

_EFFECTS = {
    "restored": "the share of a full swap's effect",
    "log_odds": "the change in log odds",
    "surprisal_change": "the change in surprisal",
}


def _design(study: Study, scope: Scope, variant: str, card: ModelCard) -> Design:
    units, edges = dict[str, object](), dict[str, object]()
    for circuit in study.circuits:
        names, where = circuit.heads, f"Study {study.name}, circuit {circuit.name}"
        if circuit.file:
            graph, names, found = read_circuit(Path(circuit.file).expanduser())
            if (graph.blocks, graph.heads) != (card.blocks, card.heads):
                raise UserError(
                    f"{where}: {circuit.file} has {graph.blocks} blocks of {graph.heads} heads, "
                    f"and {card.name} has {card.blocks} of {card.heads}. Name another file."
                )
            edges |= {circuit.name: found} if found else {}
        card.require(names, where)
        units |= {circuit.name: names} if names else {}
    settings = {"units": units, "edges": edges}
    return Design(scope, settings=settings, passes=2 + len(study.circuits), claims=0)


def _sentences(study: Study, variant: str) -> list[Sentence]:
    parts = {c.name: listing(c.heads or [f"that of {Path(c.file).name}"]) for c in study.circuits}
    return [(f"The circuit {name} is {text}", []) for name, text in parts.items()]


def circuit_findings(given: Evidence) -> Iterator[str]:
    """A sentence or two on each circuit, the one with the largest effect first."""
    from probegrid.report.findings import estimate

    about, rows = given.about, [s for s in given.scores if s.subset == "all"]
    found = {(s.region, s.method, s.metric): s for s in rows if s.component == CIRCUIT}
    necessities = [
        next(found[name, "necessity", m] for m in _EFFECTS if (name, "necessity", m) in found)
        for name in dict.fromkeys(name for name, _, _ in found)
    ]
    for necessity in sorted(necessities, key=lambda s: -abs(s.value)):
        name, metric = necessity.region, necessity.metric
        ours, chance = (estimate(found[name, f"necessity{end}", metric]) for end in ("", "_random"))
        text = (
            f"Under interchange of the circuit {name} in {about.model}, {_EFFECTS[metric]} at "
            f"{about.target} is {ours}, against {chance} for random circuits of its size."
        )
        if kept := found.get((name, "sufficiency", "retained")):
            text += (
                f" With all others of its kinds mean-ablated it retains {estimate(kept)} of the "
                f"log odds, against {estimate(found[name, 'sufficiency_random', 'retained'])}."
            )
        yield text


@experiment(
    key="circuits", regional=False, design=_design, findings=circuit_findings, heading="Circuit"
)
def necessity(given: Experiment) -> Outcomes:
    """A circuit's necessity is the effect of interchange on all its parts."""
    return _tested(given, alone=False, at_random=False)


@experiment(key="circuits", regional=False, design=_design, sentence="")
def necessity_random(given: Experiment) -> Outcomes:
    """Returns the necessity of random circuits of the same size."""
    return _tested(given, alone=False, at_random=True)


@experiment(
    key="circuits",
    regional=False,
    design=_design,
    outcome=RETAINED,
    cites=["wang2023"],
    describe=_sentences,
)
def sufficiency(given: Experiment) -> Outcomes:
    """Its sufficiency is the share of the log odds that remains with all other parts of its
    kinds mean-ablated; both are compared with random circuits of its size."""
    return _tested(given, alone=True, at_random=False)


@experiment(key="circuits", regional=False, design=_design, outcome=RETAINED, sentence="")
def sufficiency_random(given: Experiment) -> Outcomes:
    """Returns the sufficiency of random circuits of the same size."""
    return _tested(given, alone=True, at_random=True)


def _tested(given: Experiment, alone: bool, at_random: bool) -> Outcomes:
    """Each circuit is interchanged or, if it is to stand `alone`, all else is mean-ablated."""
    from probegrid.engines.treatments import Patch
    from probegrid.interventions.fitting import fit_patches

    settings = given.design.settings
    engine = given.start(bool(settings["edges"]))
    circuits = {
        Site(name, NO_LAYER, CIRCUIT): _masks(given, engine, names, at_random)
        for name, names in settings["units"].items()
    }
    sites = list(dict.fromkeys(site for masks in circuits.values() for site in masks))
    patches, fitted = {site: Patch(site, interchange, contrastive=True) for site in sites}, None
    if alone and sites:
        patches, fitted, _ = fit_patches(mean, sites, given.training(engine))
    treatments = {
        cell: tuple(
            replace(patches[site], edit=partial(_masked, inside != alone, patches[site].edit))
            for site, inside in masks.items()
            if alone or inside.any()
        )
        for cell, masks in circuits.items()
    }
    task = given.task(engine, [fitted, circuits] if alone or at_random else None)
    found = given.sweep(treatments, task)
    if not settings["edges"]:
        return found
    more = _of_edges(given, engine, alone, at_random)
    rows = ("sites", "eligible", "after")
    return replace(
        found, **{n: np.concatenate([getattr(o, n) for o in (found, more)]) for n in rows}
    )


def _masks(
    given: Experiment, engine: Engine, names: Sequence[str], at_random: bool
) -> dict[Site, Tensor]:
    """A circuit as a mask [item, unit] at each site of its kinds. A random one is drawn by pair.

    An MLP of which it names only neurons is taken by neuron.
    """
    pairs, named = given.items.stimuli(), [*map(Site.named, names)]
    layers, kinds = range(1, engine.blocks + 1), {site.component for site in named}
    split = {
        s.layer for s in named if s.component == "neuron" and Site.at(s.layer, "mlp") not in named
    }
    groups = [[Site.at(layer, "head") for layer in layers]] * ("head" in kinds)
    groups += [[Site.at(n, "mlp") for n in layers if n not in split]] * (kinds != {"head"})
    groups += [[Site.at(layer, "neuron")] for layer in sorted(split)]
    rng, found = np.random.default_rng(given.seed), dict[Site, "Tensor"]()
    for sites in filter(None, groups):
        count = engine.heads if sites[0].component == "head" else 1
        if sites[0].component == "neuron":
            count = engine.values(engine.indices([given.test[0].own.context()]), sites)[
                sites[0]
            ].shape[-1]
        inside = np.zeros((pairs.max() + 1, len(sites), count), dtype=bool)
        for site in (site for site in named if site.whole in sites):
            inside[:, sites.index(site.whole), site.number or 0] = True
        if at_random:
            inside = rng.permuted(inside.reshape(len(inside), -1), axis=1).reshape(inside.shape)
        found |= {site: engine.indices(inside[pairs, n]).bool() for n, site in enumerate(sites)}
    return dict(sorted(found.items(), key=lambda entry: entry[0].depth))


def _of_edges(given: Experiment, engine: Engine, alone: bool, at_random: bool) -> Outcomes:
    from probegrid.discovery.edges import Edges
    from probegrid.interventions.sweep import in_rounds

    space, rng = Edges(engine, given.readout), np.random.default_rng(given.seed)
    number = {name: index for index, name in enumerate(space.names)}
    circuits = [np.ones(len(number), dtype=bool)]
    for name, edges in given.design.settings["edges"].items():
        for sender, receiver in (edge for edge in edges if tuple(edge) not in number):
            fault = (
                f"this model's blocks are parallel, so it has no edge from {sender} to {receiver}"
            )
            raise UserError(f"Circuit {name}: {fault}. Name a file that is of this model.")
        inside = np.isin(np.arange(len(number)), [number[sender, to] for sender, to in edges])
        circuits.append((rng.permutation(inside) if at_random else inside) == alone)
    means = space.means(given.train or given.test, given.test) if alone else None
    found = in_rounds(given.test, lambda some: space.outcomes(some, circuits, means), 1)
    cells = [Site(name, NO_LAYER, CIRCUIT) for name in given.design.settings["edges"]]
    return given.changed(engine, cells, found[0], found[1:])


def _masked(chosen: Tensor, edit: Edit, site: Activations) -> Tensor:
    mask = chosen[site.items].repeat_interleave(site.values.shape[1] // chosen.shape[1], 1)
    return edit(site).where(mask, site.values)
