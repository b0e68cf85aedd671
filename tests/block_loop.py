"""The reference for a block's components: the hook loop, on modules that are named by hand.

Attention is the model's own eager function. Nothing is shared, skipped or taken from probegrid.
"""

import sys
from contextlib import ExitStack
from itertools import count
from typing import NamedTuple
from unittest import mock

import torch

from hook_loop import HookLoop

_BERT = ("attention.output.dense", "attention.output.dense", "output.dense")
# The modules that take a block's heads, give its attention, and give its MLP.
MODULES = {
    "albert": tuple(f"albert_layers.0.{n}" for n in ("attention.dense",) * 2 + ("ffn_output",)),
    "distilbert": ("attention.out_lin", "attention.out_lin", "ffn"),
    "gpt2": ("attn.c_proj", "attn.c_proj", "mlp"),
    "gpt_neox": ("attention.dense", "attention.dense", "mlp"),
    "modernbert": ("attn.Wo", "attn.Wo", "mlp"),
} | dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert", "electra"), _BERT)
_LLAMA = ("self_attn.o_proj", "self_attn.o_proj", "mlp")
_SANDWICH = ("self_attn.o_proj", "post_attention_layernorm", "post_feedforward_layernorm")


class Step(NamedTuple):
    """`region` None is every token. `edit` is `twin`, `zero` or `cut`."""

    layer: int
    component: str
    head: int | None
    region: str | None
    edit: str = "twin"


class Route(NamedTuple):
    """Steps, and for a path its receivers (layer, component, head): none is the output."""

    steps: list[Step]
    receivers: list[tuple[int, str, int | None]] | None = None


class BlockLoop(HookLoop):
    """An edit is a `Route`."""

    def __init__(self, folder, causal):
        super().__init__(folder, causal)
        self.model.set_attn_implementation("eager")
        self.heads = self.model.config.num_attention_heads
        usual = _SANDWICH if hasattr(self.blocks[0], _SANDWICH[2]) else _LLAMA
        self.names = MODULES.get(self.model.config.model_type, usual)

    @torch.no_grad()
    def values(self, ids):
        """The untouched values [token, head or 1, width] by layer and component."""
        found = {}
        self.forward([ids], lambda *point, x: found.setdefault(point, x[0].clone()))
        return found

    @torch.no_grad()
    def _run(self, own, twin, edits):
        (ids, positions), (twin_ids, twin_positions) = own, twin
        untouched, twins = self.values(ids), self.values(twin_ids)
        routes, arrived = [Route([]), *edits], {}
        lengths = [[len(at) for at in own.values()] for own in (positions, twin_positions)]

        def apply(step, x):
            heads = slice(None) if step.head is None else step.head
            for region in [step.region] if step.region else positions:
                here, there = positions.get(region), twin_positions.get(region)
                if step.edit == "cut":
                    targets = positions.get("MASK") or range(sum(lengths[0]) - 1, len(ids))
                    for target in targets:
                        x[target, heads, here] = -torch.inf
                elif step.edit == "zero":
                    x[here, heads] = 0
                elif here and there and (step.component != "pattern" or lengths[0] == lengths[1]):
                    if len(here) != len(there):
                        here, there = here[-1:], there[-1:]
                    x[here, heads] = twins[step.layer, step.component][there, heads]

        def send(layer, component, x):
            for row, route in enumerate(routes):
                if route.receivers is not None and component == "head":
                    x[row] = untouched[layer, component]
                for step in route.steps:
                    if step[:2] == (layer, component):
                        apply(step, x[row])
            arrived[layer, component] = x.clone()

        def receive(layer, component, x):
            for row, route in enumerate(routes):
                for *point, head in route.receivers or ():
                    heads = slice(None) if head is None else head
                    if point == [layer, component]:
                        x[row, :, heads] = arrived[layer, component][row, :, heads]

        first, second = (self.forward([ids] * len(routes), visit) for visit in (send, receive))
        return torch.stack([(second if r.receivers else first)[n] for n, r in enumerate(routes)])

    def forward(self, ids, visit):
        """The logits. `visit(layer, component, x=)` may change x [sentence, token, head, width]."""
        layer, entered = 0, count(1)

        def seen(component, x, heads=1, at=None):
            x = x.unflatten(-1, (heads, -1)).clone() if x.ndim == 3 else x.clone()
            visit(layer if at is None else at, component, x=x)
            return x

        def enter(module, args):
            nonlocal layer
            layer = next(entered)

        def attend(module, q, k, v, attention_mask, **options):
            q, k, v = (x.repeat_interleave(self.heads // x.shape[1], 1) for x in (q, k, v))
            q, k, v = (
                seen(name, x.transpose(1, 2)).transpose(1, 2)
                for name, x in (("query", q), ("key", k), ("value", v))
            )
            mask = seen("score", torch.zeros(len(q), q.shape[2], self.heads, q.shape[2]))
            mask = mask.transpose(1, 2) + (0 if attention_mask is None else attention_mask)
            with mock.patch.object(module, "num_key_value_groups", 1, create=True):
                _, weights = eager(module, q, k, v, mask, **options)
            # Where all that can be seen is cut, the weights fall on what cannot.
            weights = (weights * (mask > -1e30)).nan_to_num()
            weights = seen("pattern", weights.transpose(1, 2)).transpose(1, 2)
            return (weights @ v).transpose(1, 2).contiguous(), None

        source = sys.modules[type(self.blocks[0]).__module__]
        eager = source.eager_attention_forward
        with ExitStack() as hooks:
            hooks.enter_context(mock.patch.object(source, "eager_attention_forward", attend))
            hooks.enter_context(self._hooked(lambda n, x: seen("residual", x, at=n).flatten(2)))
            for block in self.blocks:
                projection, attention, mlp = map(block.get_submodule, self.names)
                for hook in (
                    block.register_forward_pre_hook(enter),
                    projection.register_forward_pre_hook(
                        lambda _, x: seen("head", x[0], self.heads).flatten(2)
                    ),
                    attention.register_forward_hook(lambda *a: seen("attention", a[2]).flatten(2)),
                    mlp.register_forward_hook(lambda *a: seen("mlp", a[2]).flatten(2)),
                ):
                    hooks.enter_context(hook)
            return self.model(torch.tensor(ids)).logits
