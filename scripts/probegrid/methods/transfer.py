"""Transfer of probes and of directions between the values of an annotation."""

from __future__ import annotations

from typing import TYPE_CHECKING

from probegrid.config.description import Sentence
from probegrid.interventions.scope import Design, Scope
from probegrid.methods.directions import single_regions, swap_mean
from probegrid.methods.interface import Drawing, Products, declaration, experiment
from probegrid.scores.directions import TRANSFER
from probegrid.sites import PROBED
from probegrid.steering.findings import transfer_findings

if TYPE_CHECKING:
    from probegrid.config.schema import Study
    from probegrid.interventions.experiment import Experiment
    from probegrid.interventions.outcomes import Outcomes
    from probegrid.models.card import ModelCard


def _design(study: Study, scope: Scope, variant: str, card: ModelCard) -> Design:
    scope, probes = single_regions(scope), study.probes or ["linear"]
    settings = {
        "annotation": study.transfer.removeprefix("#"),
        "probes": probes,
        "smallest_effect": study.smallest_effect,
    }
    # Of the interventions, it is given those that fit a direction. Some need the linear probe.
    uses = list(dict.fromkeys([*probes, "linear", *study.interventions]))
    # The last intervention is this one, which stands for swap_mean if no other has a direction.
    most = len(scope.cells()) * (len(probes) + len(study.interventions))
    return Design(scope, settings=settings, uses=uses, passes=most, claims=most)


def _sentences(study: Study, variant: str) -> list[Sentence]:
    text = (
        f"For transfer, probes and directions were fitted on each value of {study.transfer} and "
        "scored on the test items of each; a transfer is claimed only on cue words that its source "
        "was not trained on"
    )
    return [(text, [])]


@experiment(
    key="transfer",
    cached=True,
    learns=True,
    components=PROBED,
    design=_design,
    products=lambda study, _: Products([TRANSFER], [Drawing("transfer", "directions:transfer")]),
    maps=False,
    sentence="",
    describe=_sentences,
    findings=transfer_findings,
    heading="Transfer",
)
def transfer(given: Experiment) -> Outcomes:
    """Returns no cell, but the table of every source and target."""
    from probegrid.steering import transfer

    # A control that has answers of its own is no effect on the study's.
    directions = {n: f for n, f in given.interventions.items() if not declaration(f).answers}
    directions = directions or {"swap_mean": swap_mean}
    return transfer.transfer(given, directions=directions, **given.design.settings)
