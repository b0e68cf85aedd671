"""The general engine: any Hugging Face language model, through its own modules."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from probegrid.engines.engine import Copies, Engine
from probegrid.engines.shortcuts import Shortcuts
from probegrid.engines.treatments import Point

# Stands in for a block: it gets the block's index, its input, and the block as a function.
Around = Callable[[int, Tensor, Callable[[Tensor], Tensor]], Tensor]


class NoBlocksError(Exception):
    """The model is not one stack of blocks that each take and give the states."""


class GeneralEngine(Engine):
    """Runs the model's own `forward`, and steps in around each block.

    With `shortcuts`, blocks below a patch are skipped and the output layer sees one position.
    That is wrong for the few models whose blocks share more than the states.
    """

    def __init__(
        self, model: Any, causal: bool, shortcuts: bool = True, precision: str = "float32"
    ) -> None:
        super().__init__(model.config.num_hidden_layers, causal, model.device)
        self.model, self.shortcuts = model, shortcuts
        self._bfloat16 = precision == "bfloat16"
        self._untouched = Shortcuts(model, causal, self._bfloat16)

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

    def resume(self, copies: Copies) -> Tensor:
        def patch(index: int, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
            if index == copies.layer:
                states = copies.patched.clone()
            if index >= copies.layer or not self.shortcuts:
                states = block(states)
            for rewrite in copies.later:
                if rewrite.point == Point(index + 1):
                    states = rewrite.apply(states.flatten(0, 1)).view_as(states)
            return copies.patched if index + 1 == copies.layer == self.blocks else states

        return self._run(copies.ids[copies.source], patch, copies.read[copies.source]).float()

    def predictions(self, ids: Tensor, wanted: Tensor) -> Iterator[Tensor]:
        return self._untouched.predictions(ids, wanted)

    def logits(self, ids: Tensor) -> Tensor:
        """The untouched model's logits [sentence, token, vocabulary]."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            return self.model(input_ids=ids, attention_mask=torch.ones_like(ids)).logits

    def _run(self, ids: Tensor, around: Around, read: Tensor) -> Tensor:
        """The logits [sentence, vocabulary] at the positions `read`."""
        each = torch.arange(len(ids), device=self.device)
        stack, blanks = self._block_list
        calls = count()  # ALBERT calls one module at every depth.

        def step_in(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            extras = blanks

            def block(states: Tensor) -> Tensor:
                nonlocal extras
                states, extras = _unpack(forward(states, *args[1:], **kwargs))
                return states

            states = around(next(calls), args[0] if args else kwargs.pop("hidden_states"), block)
            return states if extras is None else (states, *extras)

        def narrow(_: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
            return args[0][each, read, None]

        # No earlier: after its last block, GPT-2 reshapes the states to the sentence's length.
        output = self.model.get_output_embeddings() if self.shortcuts else None
        with ExitStack() as undo:
            if output is not None:
                undo.enter_context(output.register_forward_pre_hook(narrow))
            # A hook can change a module's output but not skip its work, so `forward` is replaced.
            for module in set(stack):
                module.forward = partial(step_in, module.forward)
                undo.callback(delattr, module, "forward")
            logits = self.logits(ids)
        return logits[:, 0] if logits.shape[1] == 1 else logits[each, read]

    @cached_property
    def _block_list(self) -> tuple[nn.ModuleList, tuple[Any, ...] | None]:
        """The outermost list whose modules run once a layer, and blanks for their other outputs."""
        ids = torch.full((2, 5), 7, device=self.device)
        outputs: list[Any] = []

        for stack in self.model.modules():
            if not isinstance(stack, nn.ModuleList):
                continue
            outputs.clear()
            with ExitStack() as hooks:
                for module in set(stack):
                    hook = module.register_forward_hook(lambda _, args, out: outputs.append(out))
                    hooks.enter_context(hook)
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
