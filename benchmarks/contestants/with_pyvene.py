"""pyvene, on GPT-2: its table of supported models has no BERT.

As its docs show, each cell runs both the twin and the item. Tuned, it takes cached states as
`source_representations` and wraps the model without its head. It cannot skip lower layers.
"""

from collections.abc import Iterator
from typing import Any

import pyvene
from torch import Tensor

from benchmarks.contestants import anatomy
from benchmarks.contestants.contest import Contest


class Contestant:
    def __init__(self, contest: Contest) -> None:
        self._model = anatomy.load(contest)
        body = self._model.transformer
        sites = [{"layer": 0, "component": "block_input"}]
        sites += [{"layer": index, "component": "block_output"} for index in range(len(body.h))]
        self._whole = [_wrap(self._model, [site], pyvene.VanillaIntervention) for site in sites]
        self._headless = [_wrap(body, [site], pyvene.VanillaIntervention) for site in sites]
        self._collector = _wrap(body, sites, pyvene.CollectIntervention)
        for intervention in self._collector.interventions.values():
            intervention.keep_last_dim = True  # Or it joins the positions and keeps the first.

    def cells(self, own: Tensor, twin: Tensor, contest: Contest) -> Iterator[Tensor]:
        for layer in contest.layers:
            for positions in contest.positions.values():
                places = [[positions] * len(own)]
                _, output = self._whole[layer](
                    {"input_ids": own}, [{"input_ids": twin}], {"sources->base": (places, places)}
                )
                yield output.logits

    def states(self, ids: Tensor) -> list[Tensor]:
        places = _everywhere(ids) * len(self._whole)
        (_, states), _ = self._collector(
            {"input_ids": ids}, unit_locations={"sources->base": (None, places)}
        )
        return states

    def resume(self, layer: int, ids: Tensor, states: Tensor, read: int) -> Tensor:
        if layer == len(self._whole) - 1:
            return anatomy.head(self._model, True, states[:, read])
        _, output = self._headless[layer](
            {"input_ids": ids},
            source_representations=[states],
            unit_locations={"sources->base": (None, _everywhere(ids))},
        )
        return self._model.lm_head(output.last_hidden_state[:, read])


def _wrap(model: Any, sites: list[dict[str, object]], kind: type) -> Any:
    config = pyvene.IntervenableConfig([site | {"intervention_type": kind} for site in sites])
    return pyvene.IntervenableModel(config, model)


def _everywhere(ids: Tensor) -> list[list[list[int]]]:
    """[intervention, sentence, position]."""
    return [[list(range(ids.shape[1]))] * len(ids)]
