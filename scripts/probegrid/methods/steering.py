"""Steering along a fitted direction (Turner et al. 2023), over a range of strengths."""

from __future__ import annotations

from typing import TYPE_CHECKING

from probegrid.config.description import Sentence
from probegrid.config.schema import Steer, Study
from probegrid.interventions.scope import Design, Scope
from probegrid.methods.directions import random_points, single_regions
from probegrid.methods.interface import Drawing, Products, experiment
from probegrid.scores.directions import GENERATIONS, STEERING, reference
from probegrid.sites import PROBED
from probegrid.steering.findings import steering_findings

if TYPE_CHECKING:
    from probegrid.interventions.experiment import Experiment
    from probegrid.interventions.outcomes import Outcomes
    from probegrid.models.card import ModelCard

_DIRECTIONS = {
    "mean": "the difference of the two labels' training means",
    "probe": "the projection of the difference of the labels' means on the linear probe's weights",
    "das": "the projection of the difference of the labels' means on a direction found by DAS",
}


def _design(study: Study, scope: Scope, variant: str, card: ModelCard) -> Design:
    assert study.steer is not None
    scope, uses = single_regions(scope), [f"swap_{study.steer.direction}"]
    passes = len(study.steer.strengths) * len(scope.cells())
    return Design(scope, settings=study.steer.model_dump(), uses=uses, passes=passes)


def _products(study: Study, variant: str) -> Products:
    texts = [GENERATIONS] if study.steer and study.steer.generate else []
    return Products([STEERING, *texts], [Drawing("steering", "directions:steering")])


def _sentences(study: Study, variant: str) -> list[Sentence]:
    settings = study.steer or Steer()
    sentences: list[Sentence] = [
        (
            f"Toward the twin, steering adds multiples of {_DIRECTIONS[settings.direction]}",
            ["turner2023"],
        ),
        (
            "Its control is a random direction of the same length, and its cost is the mean KL "
            "divergence from the untouched model on neutral texts that are steered at every word",
            [],
        ),
    ]
    greedy = (
        "Texts were decoded greedily, with the vector added at the region and at each new token"
    )
    return sentences + [(greedy, [])] * bool(settings.generate)


def _caveat(study: Study, variant: str) -> str:
    assert study.steer is not None
    return f"That is at strength {reference(study.steer.strengths):g}."


@experiment(
    key="steer",
    cached=True,
    learns=True,
    components=PROBED,
    design=_design,
    products=_products,
    title="steering",
    sentence="",
    describe=_sentences,
    caveat=_caveat,
    findings=steering_findings,
    heading="Steering",
)
def steer(given: Experiment) -> Outcomes:
    """Returns the outcomes at the strength nearest 1, with the tables of all strengths."""
    from probegrid.steering import strengths

    return strengths.steer(given, Steer(**given.design.settings), random_points)
