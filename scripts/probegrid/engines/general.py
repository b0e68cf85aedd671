"""The general engine: any Hugging Face language model, through its own modules."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from probegrid.engines.interface import Patches

# Stands in for a block: it gets the block's index, its input, and the block as a function.
Around = Callable[[int, Tensor, Callable[[Tensor], Tensor]], Tensor]


class NoBlocksError(Exception):
    """The model is not one stack of blocks that each take and give the states."""


class GeneralEngine:
    """Runs the model's own `forward`, and steps in around each block.

    With `shortcuts`, blocks below a patch are skipped and the output layer sees one position.
    That is wrong for the few models whose blocks share more than the states.
    """

    def __init__(
        self, model: Any, causal: bool, shortcuts: bool = True, precision: str = "float32"
    ) -> None:
        self.model, self.causal, self.shortcuts = model, causal, shortcuts
        self.blocks: int = model.config.num_hidden_layers
        self.device: torch.device = model.device
        self._bfloat16 = precision == "bfloat16"
        self._stack, self._extras = self._find_blocks()

    def states(self, ids: Tensor, wanted: Tensor | None = None) -> Iterator[Tensor]:
        layers = []

        def record(index: int, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
            layers.append(states.to(torch.float32, copy=True))
            states = block(states)
            if index + 1 == self.blocks:
                layers.append(states.to(torch.float32, copy=True))
            return states

        self._run(ids, record, torch.zeros_like(ids[:, 0]))
        return iter(layers)

    def resume(self, patches: Patches) -> Tensor:
        def patch(index: int, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
            if index == patches.layer:
                states = patches.patched.clone()
            if index >= patches.layer or not self.shortcuts:
                states = block(states)
            return patches.patched if index + 1 == patches.layer == self.blocks else states

        return self._run(patches.ids[patches.source], patch, patches.read[patches.source]).float()

    def logits(self, ids: Tensor) -> Tensor:
        """The untouched model's logits [sentence, token, vocabulary]."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            return self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits

    def _run(self, ids: Tensor, around: Around, read: Tensor) -> Tensor:
        """The logits [sentence, vocabulary] at the positions `read`."""
        each = torch.arange(len(ids), device=self.device)
        calls = count()  # ALBERT calls one module at every depth.

        def wrap(forward: Callable[..., Any]) -> Callable[..., Any]:
            def wrapped(*args: Any, **kwargs: Any) -> Any:
                extras = self._extras

                def block(states: Tensor) -> Tensor:
                    nonlocal extras
                    states, extras = _unpack(forward(states, *args[1:], **kwargs))
                    return states

                given = args[0] if args else kwargs.pop("hidden_states")
                states = around(next(calls), given, block)
                return states if extras is None else (states, *extras)

            return wrapped

        def narrow(_: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
            return args[0][each, read, None]

        # No earlier: after its last block, GPT-2 reshapes the states to the sentence's length.
        output = self.model.get_output_embeddings() if self.shortcuts else None
        hook = nullcontext() if output is None else output.register_forward_pre_hook(narrow)
        with hook, _wrapping(self._stack, wrap):
            logits = self.logits(ids)
        return logits[:, 0] if logits.shape[1] == 1 else logits[each, read]

    def _find_blocks(self) -> tuple[nn.ModuleList, tuple[Any, ...] | None]:
        """The outermost list whose modules run once a layer, and blanks for their other outputs."""
        ids = torch.full((2, 5), 7, device=self.device)
        outputs: list[Any] = []

        def watch(forward: Callable[..., Any]) -> Callable[..., Any]:
            def watched(*args: Any, **kwargs: Any) -> Any:
                outputs.append(forward(*args, **kwargs))
                return outputs[-1]

            return watched

        for stack in self.model.modules():
            if not isinstance(stack, nn.ModuleList):
                continue
            outputs.clear()
            with _wrapping(stack, watch):
                self.logits(ids)
            if len(outputs) == self.blocks:
                states, extras = _unpack(outputs[0])
                if states.shape == (*ids.shape, self.model.config.hidden_size):
                    return stack, extras and (None,) * len(extras)
        raise NoBlocksError


def _unpack(output: Any) -> tuple[Tensor, tuple[Any, ...] | None]:
    """Blocks return their states alone, or first in a tuple."""
    if isinstance(output, Tensor):
        return output, None
    return output[0], tuple(output[1:])


@contextmanager
def _wrapping(
    stack: nn.ModuleList, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]
) -> Iterator[None]:
    """A hook can change a module's output but not skip its work, so `forward` is replaced."""
    modules = set(stack)
    for module in modules:
        module.forward = wrap(module.forward)
    try:
        yield
    finally:
        for module in modules:
            del module.forward
