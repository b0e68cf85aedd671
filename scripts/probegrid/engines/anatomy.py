"""Where any Hugging Face block keeps its components, found by what it adds to the stream."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from torch import Tensor, nn

from probegrid.engines.attention import IN_ATTENTION, Taps, tapped_attention


@dataclass(frozen=True)
class Anatomy:
    """The modules that give a block's `attention` and `mlp`, and the one that takes its heads.

    `is_open` says that its attention can be replaced by `tapped_attention`.
    """

    causal: bool
    attention: nn.Module | None = None
    mlp: nn.Module | None = None
    projection: nn.Module | None = None
    is_open: bool = False

    @property
    def components(self) -> list[str]:
        """Those that can be tapped."""
        modules = {"attention": self.attention, "mlp": self.mlp, "head": self.projection}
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
        if taps.keys() & IN_ATTENTION:
            # Importing transformers takes seconds, which the tuned engine's jobs are spared.
            from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

            def attend(
                _: nn.Module, q: Tensor, k: Tensor, v: Tensor, attention_mask: Any, **options: Any
            ) -> tuple[Tensor, None]:
                scale, cap = options.get("scaling"), options.get("softcap")
                heads = tapped_attention(q, k, v, taps, self.causal, attention_mask, scale, cap)
                return heads.transpose(1, 2).contiguous(), None

            for name in ("eager", "sdpa"):
                ALL_ATTENTION_FUNCTIONS[name] = attend
                undo.callback(ALL_ATTENTION_FUNCTIONS.__delitem__, name)


class _Call(NamedTuple):
    name: str
    module: nn.Module
    given: Tensor  # [token, any width]
    result: Tensor  # [token, width]


def dissect(
    stack: nn.Module, block: Callable[[Tensor], Tensor], states: Tensor, heads: int, causal: bool
) -> Anatomy:
    """Returns the anatomy of the block of `stack` that `block` runs, as seen on `states`.

    The MLP is the last module whose output completes the stream, and attention the last before it
    whose output is added to the block's input. So a norm after a sublayer counts as its part.
    """
    start, (calls, output) = states.flatten(0, 1).float(), _trace(stack, block, states)
    streams = [x for call in calls for x in (call.given, call.result) if x.shape == start.shape]
    # After a block that ends in a norm, the stream is what went into that norm.
    ends = [output, *(call.given for call in calls if _same(call.result, output))]
    counts = Counter(call.module for call in calls)
    once = [call for call in calls if counts[call.module] == 1 and not _same(call.result, output)]

    def is_pair(attention: Tensor, mlp: Tensor) -> bool:
        if any(_same(start + attention + mlp, end) for end in ends):
            return True
        added = any(_same(start + attention, stream) for stream in streams)
        return added and any(_same(stream + mlp, end) for stream in streams for end in ends)

    # Blocks of state-space and linear attention have a mixer too, but no heads in our sense.
    mixers = [n for n, c in enumerate(once) if "att" in c.name and "linear_att" not in c.name]
    pairs = ((a, m) for m in reversed(range(len(once))) for a in reversed(mixers) if a < m)
    a, m = next(((a, m) for a, m in pairs if is_pair(once[a].result, once[m].result)), (-1, -1))
    linear = [once[n] for n in mixers if n <= a and _is_linear(once[n].module)]
    if not linear:
        return Anatomy(causal)
    found = Anatomy(causal, once[a].module, once[m].module)
    if not heads or linear[-1].given.shape[1] % heads:
        return found
    found = replace(found, projection=linear[-1].module)
    widths = []

    def measure(pattern: Tensor) -> Tensor:
        widths.append(pattern.shape[1])
        return pattern

    with suppress(Exception), ExitStack() as undo:  # Each architecture fails in its own way.
        found.attach({"pattern": measure}, undo)
        same = _same(block(states.clone()).flatten(0, 1), output, 1e-4)
        return replace(found, is_open=same and widths == [heads * states.shape[1]])
    return found


def replace_forward(module: nn.Module, forward: Callable[..., Any], undo: ExitStack) -> None:
    """Gives the module another `forward`, until `undo` closes."""
    attributes = vars(module)
    if "forward" in attributes:  # accelerate keeps its hook there.
        undo.callback(attributes.update, forward=attributes["forward"])
    else:
        undo.callback(attributes.pop, "forward")
    attributes["forward"] = forward


def _trace(
    stack: nn.Module, block: Callable[[Tensor], Tensor], states: Tensor
) -> tuple[list[_Call], Tensor]:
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


def _same(found: Tensor, expected: Tensor, tolerance: float = 1e-6) -> bool:
    if found.shape != expected.shape:
        return False
    return bool((found.to(expected) - expected).norm() <= tolerance * expected.norm())
