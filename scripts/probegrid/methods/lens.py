"""The logit lens (nostalgebraist 2020): the answers as read from each layer at the target."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from probegrid.interventions.outcomes import READ, Outcomes
from probegrid.methods.interface import Drawing, experiment

if TYPE_CHECKING:
    from probegrid.interventions.experiment import Experiment
    from probegrid.report.findings import Evidence

_NAME = "logit_lens"


def lens_findings(found: Evidence) -> Iterator[str]:
    """Sentences on the layers that favour either answer, and on the range of their log odds."""
    about, scores, claims = found.about, found.scores, found.claims
    from probegrid.report.findings import estimate, layer_runs
    from probegrid.verdicts.claims import ABOVE, BELOW

    if not (layers := [c for c in claims if c.method == _NAME]):
        return
    ahead, behind = ([c.layer for c in layers if c.shown == side] for side in (BELOW, ABOVE))
    lead = f"Through the logit lens, {about.model} is shown to favour the right answer"
    yield f"{lead} at {about.target} on most items in {layer_runs(ahead) if ahead else 'no layer'}."
    if behind:
        yield f"It is shown to favour the twin's answer on most items in {layer_runs(behind)}."
    odds = [
        s for s in scores if (s.method, s.subset, s.metric) == (_NAME, "all", "answer_log_odds")
    ]
    least, *_ = odds = sorted(odds, key=lambda s: s.value)
    ends = [f"{estimate(s)} in layer {s.layer}" for s in dict.fromkeys([least, odds[-1]])]
    verb = "range from" if ends[1:] else "are"
    yield f"The right answer's mean log odds {verb} {' to '.join(ends)}."


@experiment(
    regional=False,
    outcome=READ,
    cites=["nostalgebraist2020"],
    figure=Drawing("lens", "circuits:lens"),
    findings=lens_findings,
    heading="Logit lens",
)
def logit_lens(given: Experiment) -> Outcomes:
    """The logit lens applies the final norm and the output head to each layer."""
    import torch

    from probegrid.interventions.sweep import completed, in_rounds, unscored

    task, cells = given.task(), given.design.scope.cells()

    @torch.inference_mode()
    def read(new: np.ndarray) -> np.ndarray:
        logs = in_rounds([given.test[i] for i in new], partial(task.engine.lens, key=task.key), 1)
        return logs[[cell.layer for cell in cells]]

    outcomes = unscored(task, dict.fromkeys(cells, ()), given.before)
    return completed(task, replace(outcomes, eligible=~outcomes.eligible), read)
