"""Text that a causal model writes through its own `generate`, with a vector added at a site."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from probegrid.engines.copies import columns
from probegrid.engines.general import GeneralEngine, unpack
from probegrid.engines.shortcuts import autocast
from probegrid.sites import Site


class Push(NamedTuple):
    """A vector [width] that is added at some of the prompt's positions, and at every new token."""

    site: Site
    positions: Sequence[int]
    vector: Tensor


@torch.no_grad()
def generate(
    engine: GeneralEngine, ids: Tensor, tokens: int, ends: Sequence[int], pushes: Sequence[Push]
) -> list[list[int]]:
    """Returns the tokens that follow a prompt `ids` [token] greedily, under each push."""
    from transformers import GenerationConfig

    engine.require(push.site for push in pushes)
    (stack, _), length = engine.block_list, len(ids)
    calls = Counter[Site]()

    def tap(site: Site, values: Tensor) -> Tensor:
        rows = values.reshape(len(pushes), -1, values.shape[-1]).clone()
        calls[site] += 1
        # With a key-value cache, each call after the first has only the newest token.
        whole = calls[site] == 1 or rows.shape[1] > 1
        for row, push in zip(rows, pushes, strict=True):
            if push.site.whole == site:
                places = [*push.positions, *range(length, len(row))] if whole else [0]
                row[places, columns(push.site, row, engine.heads)] += push.vector.to(row)
        return rows.view_as(values)

    def before(site: Site, _: nn.Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
        if args:
            return (tap(site, args[0]), *args[1:]), kwargs
        return args, kwargs | {"hidden_states": tap(site, kwargs["hidden_states"])}

    def after(site: Site, _: nn.Module, args: Any, output: Any) -> Any:
        states, extras = unpack(output)
        return tap(site, states) if extras is None else (tap(site, states), *extras)

    sites = {push.site.whole for push in pushes}
    points = engine.hook_points if any(site.start < site.layer for site in sites) else []
    settings = GenerationConfig(
        do_sample=False,
        repetition_penalty=1.0,
        max_new_tokens=tokens,
        eos_token_id=list(ends) or None,
        pad_token_id=next(iter(ends), 0),
        use_cache=True,
    )
    with ExitStack() as undo:
        for site in sites:
            if site.start < site.layer:
                points[site.start].attach({site.component: partial(tap, site)}, undo)
            elif site.layer:
                undo.enter_context(
                    stack[site.layer - 1].register_forward_hook(partial(after, site))
                )
            else:
                hook = stack[0].register_forward_pre_hook(partial(before, site), with_kwargs=True)
                undo.enter_context(hook)
        prompts = ids.expand(len(pushes), -1)
        undo.enter_context(autocast(engine.model, prompts, engine.bfloat16))
        written = engine.model.generate(prompts, settings, attention_mask=torch.ones_like(prompts))
    return [list(takewhile(lambda t: t not in ends, row)) for row in written[:, length:].tolist()]
