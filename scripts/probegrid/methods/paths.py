"""Path patching (Wang et al. 2023): each sender's effect by way of some receivers alone."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from probegrid.config.description import Sentence
from probegrid.config.schema import Receivers, Route, Study
from probegrid.interventions.scope import Design, Scope
from probegrid.methods.interchange import interchange
from probegrid.methods.interface import Drawing, experiment
from probegrid.sites import COMPONENTS, Site
from probegrid.text import listing

if TYPE_CHECKING:
    from probegrid.interventions.experiment import Experiment
    from probegrid.interventions.outcomes import Outcomes
    from probegrid.models.card import ModelCard


def _route(study: Study, name: str) -> Route:
    return next(path for path in study.paths if path.name == name)


def _receivers(route: Route) -> list[Site]:
    """With none, the path ends at the output. An MLP receives in all its neurons."""
    if not isinstance(to := route.to, Receivers):
        return []
    inputs = {"head": to.input or ""}
    sites = map(Site.named, to.heads)
    return [site._replace(component=inputs.get(site.component, "neuron")) for site in sites]


def _design(study: Study, scope: Scope, name: str, card: ModelCard) -> Design:
    route = _route(study, name)
    senders, receivers = route.senders or ["head"], _receivers(route)
    named = [sender for sender in senders if sender not in COMPONENTS]
    card.require([*named, *(site.name for site in receivers)], f"Study {study.name}, path {name}")
    components = [sender for sender in senders if sender in COMPONENTS]
    scope = replace(scope, components=components, named=[*map(Site.named, named)])
    if receivers:
        top = max(receiver.depth for receiver in receivers)
        sites = (cell._replace(region="") for cell in scope.cells() if cell.depth < top)
        scope = replace(scope, components=[], named=list(dict.fromkeys(sites)))
    settings = {"direct": route.direct}
    return Design(scope, receivers, settings, passes=4 + len(scope.cells()) / 8)


def _sentences(study: Study, name: str) -> list[Sentence]:
    route, ends = _route(study, name), []
    receivers = _receivers(route)
    if heads := [site for site in receivers if site.component != "neuron"]:
        ends += [
            f"the {COMPONENTS[heads[0].component].title} of {listing([s.name for s in heads])}"
        ]
    ends += [site.name for site in receivers if site not in heads]
    way = "with the MLPs on the way held at their values" if route.direct else "through the MLPs"
    return [(f"The path {name} leads to {listing(ends or ['the output'])}, {way}", [])]


def _caveat(study: Study, name: str) -> str:
    through = "The path runs through the MLPs, so these are more than direct effects."
    return "" if _route(study, name).direct else through


@experiment(
    key="paths",
    variants=True,
    component="head",
    design=_design,
    title="the path",
    cites=["wang2023"],
    describe=_sentences,
    caveat=_caveat,
    figure=Drawing("circuit", "circuits:circuit", of_claims=True),
)
def path(given: Experiment) -> Outcomes:
    """Path patching gives a sender the twin's values while all other heads keep their own."""
    from probegrid.engines.treatments import Patch

    task, receivers = given.task(), tuple(given.design.receivers)
    treatments = given.edited(interchange, receivers)
    if given.design.settings["direct"]:
        top = max((site.layer for site in receivers), default=task.engine.blocks)
        mlps = [Site.at(layer, "mlp") for layer in range(1, top + 1)]
        for cell, sent in treatments.items():
            # With no donor, an item is its own twin.
            held = (
                Patch(mlp, interchange, None, receivers, True)
                for mlp in mlps
                if mlp.depth > cell.depth
            )
            treatments[cell] = (*sent, *held)
    return given.sweep(treatments, task)
