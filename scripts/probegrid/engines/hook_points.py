"""Where any Hugging Face block keeps its components, found by what it adds to the stream."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from probegrid.engines.attention import Taps, tapped_attention
from probegrid.sites import IN_ATTENTION

_Run = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class HookPoints:
    """The modules that give a block's `attention` and `mlp`, and those that take their units.

    `is_open` says that its attention can be replaced by `tapped_attention`.
    """

    causal: bool
    attention: nn.Module | None = None
    mlp: nn.Module | None = None
    projection: nn.Module | None = None
    is_open: bool = False
    down: nn.Module | None = None

    @property
    def components(self) -> list[str]:
        """Those that can be tapped."""
        modules = {"attention": self.attention, "mlp": self.mlp, "head": self.projection}
        modules["neuron"] = self.down
        return [c for c, m in modules.items() if m is not None] + [*IN_ATTENTION] * self.is_open

    def attach(self, taps: Taps, undo: ExitStack) -> None:
        """Puts the taps into the block, until `undo` closes."""
        if "attention" in taps and self.attention is not None:
            hook = self.attention.register_forward_hook(lambda _, x, y: taps["attention"](y))
            undo.enter_context(hook)
        if "mlp" in taps and self.mlp is not None:
            undo.enter_context(self.mlp.register_forward_hook(lambda _, x, y: taps["mlp"](y)))
        if "head" in taps and self.projection is not None:
            hook = self.projection.register_forward_pre_hook(lambda _, x: taps["head"](x[0]))
            undo.enter_context(hook)
        if "neuron" in taps and self.down is not None:
            hook = self.down.register_forward_pre_hook(lambda _, x: taps["neuron"](x[0]))
            undo.enter_context(hook)
        if taps.keys() & IN_ATTENTION:
            # Importing transformers takes seconds, which the tuned engine's jobs are spared.
            from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

            def attend(
                _: nn.Module, q: Tensor, k: Tensor, v: Tensor, attention_mask: Any, **options: Any
            ) -> tuple[Tensor, None]:
                scale, cap = options.get("scaling"), options.get("softcap")
                # As in the fused kernel, scores stay in float32: Pythia's are too large to round.
                qkv = q.to(v.dtype).float(), k.to(v.dtype).float(), v.float()
                with torch.autocast(v.device.type, enabled=False):
                    heads = tapped_attention(*qkv, taps, self.causal, attention_mask, scale, cap)
                return heads.to(v.dtype).transpose(1, 2).contiguous(), None

            for name in ("eager", "sdpa"):
                ALL_ATTENTION_FUNCTIONS[name] = attend
                undo.callback(ALL_ATTENTION_FUNCTIONS.__delitem__, name)


class _Call(NamedTuple):
    name: str
    module: nn.Module
    given: Tensor  # [token, any width]
    result: Tensor  # [token, width]


def find_hook_points(
    stack: nn.Module, block: _Run, states: Tensor, config: Any, causal: bool
) -> HookPoints:
    """Returns the hook points of the block of `stack` that `block` runs, as seen on `states`.

    The MLP is the last module whose output completes the stream, and attention the last before it
    whose output is added to the block's input. So a norm after a sublayer counts as its part.
    """
    start, (calls, output) = states.flatten(0, 1).float(), _trace(stack, block, states)
    streams = [x for call in calls for x in (call.given, call.result) if x.shape == start.shape]
    # After a block that ends in a norm, the stream is what went into that norm.
    ends = [output, *(call.given for call in calls if call.result.equal(output))]
    counts = Counter(call.module for call in calls)
    once = [call for call in calls if counts[call.module] == 1 and not call.result.equal(output)]
    rounding = 2e-2 if torch.is_autocast_enabled(states.device.type) else 1e-4
    scale = getattr(config, "residual_multiplier", 1)

    def gives(before: Sequence[Tensor], added: Tensor, after: Sequence[Tensor]) -> bool:
        """Whether one of the states `before`, plus what is `added`, is one of those `after`."""
        return any(
            (x + scale * added - y).norm() <= 1e-6 * y.norm() + rounding * scale * added.norm()
            for x, y in product(before, after)
            if x.shape == y.shape
        )

    def is_pair(attention: Tensor, mlp: Tensor) -> bool:
        in_turn = gives([start], attention, streams) and gives(streams, mlp, ends)
        return in_turn or gives([start], attention + mlp, ends)

    # Blocks of state-space and linear attention have a mixer too, but no heads in our sense.
    mixers = [n for n, c in enumerate(once) if "att" in c.name and "linear_att" not in c.name]
    pairs = ((a, m) for m in reversed(range(len(once))) for a in reversed(mixers) if a < m)
    a, m = next(((a, m) for a, m in pairs if is_pair(once[a].result, once[m].result)), (-1, -1))
    linear = [once[n] for n in mixers if n <= a and _is_linear(once[n].module)]
    if not linear:
        return HookPoints(causal)
    found, heads = HookPoints(causal, once[a].module, once[m].module), linear[-1].given
    # A mixture of experts has no one last matrix.
    last = [once[m].result, once[m].given]
    for call in (call for call in once[a + 1 : m + 1] if _is_linear(call.module)):
        found = replace(found, down=call.module) if any(map(call.result.equal, last)) else found
    if not (count := getattr(config, "num_attention_heads", 0)) or heads.shape[1] % count:
        return found
    found = replace(found, projection=linear[-1].module)
    seen: dict[str, Tensor] = {}
    with suppress(Exception), ExitStack() as undo:  # Each architecture fails in its own way.
        found.attach({name: partial(seen.setdefault, name) for name in ("pattern", "head")}, undo)
        block(states.clone())
        error = (seen["head"].reshape(heads.shape).to(heads) - heads).norm()
        by_head = seen["pattern"].shape[1] == count * states.shape[1]
        return replace(found, is_open=by_head and bool(error <= rounding * heads.norm()))
    return found


def replace_forward(module: nn.Module, forward: Callable[..., Any], undo: ExitStack) -> None:
    """Gives the module another `forward`, until `undo` closes."""
    attributes = vars(module)
    if "forward" in attributes:  # accelerate keeps its hook there.
        undo.callback(attributes.update, forward=attributes["forward"])
    else:
        undo.callback(attributes.pop, "forward")
    attributes["forward"] = forward


def _trace(stack: nn.Module, block: _Run, states: Tensor) -> tuple[list[_Call], Tensor]:
    """The calls that give states, in the order of their ending, and the block's output."""
    names = {module: name.lower() for name, module in stack.named_modules()}
    calls, tokens = [], states.shape[:2].numel()

    def rows(x: Tensor) -> Tensor:
        return x.reshape(tokens, -1).to(states.device, copy=True).float()

    def record(module: nn.Module, args: tuple[Any, ...], result: Any) -> None:
        if isinstance(result, Tensor) and result.numel() == states.numel():
            given = args[0] if args and isinstance(args[0], Tensor) else result
            if given.numel() % tokens == 0:
                calls.append(_Call(names[module], module, rows(given), rows(result)))

    with ExitStack() as undo:
        for module in names:
            undo.enter_context(module.register_forward_hook(record))
        return calls, rows(block(states.clone()))


def _is_linear(module: nn.Module) -> bool:
    weight = getattr(module, "weight", None)
    return isinstance(weight, Tensor) and weight.ndim == 2
