"""The general engine: any Hugging Face language model, through its own modules."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from probegrid.engines.copies import Copies, rewritten
from probegrid.engines.engine import Engine
from probegrid.engines.hook_points import HookPoints, find_hook_points, replace_forward
from probegrid.engines.leads import Lead
from probegrid.engines.shortcuts import Shortcuts, autocast, model_logits
from probegrid.errors import UserError
from probegrid.sites import MLP_SIDES, SCORE, Site

# Stands in for a block: it gets the block's index, its input, and the block as a function.
Around = Callable[[int, Tensor, Callable[[Tensor], Tensor]], Tensor]


class NoBlocksError(Exception):
    """The model is not one stack of blocks that each take and give the states."""


class _SeenError(Exception):
    """Ends a pass that has given all that was wanted of it."""


class GeneralEngine(Engine):
    """Runs the model's own `forward`, and steps in around each block.

    With `shortcuts`, blocks below a patch are skipped and the output layer sees one position.
    That is wrong for the few models whose blocks share more than the states.
    """

    def __init__(
        self, model: Any, causal: bool, shortcuts: bool = True, precision: str = "float32"
    ) -> None:
        self._config = model.config.get_text_config()
        super().__init__(self._config.num_hidden_layers, causal, model.device)
        self.heads = getattr(self._config, "num_attention_heads", 0)
        self.model, self.shortcuts = model, shortcuts
        self.bfloat16 = precision == "bfloat16"
        self._untouched = Shortcuts(model, causal, self.bfloat16)

    def states(
        self, ids: Tensor, wanted: Tensor | None = None, lead: Lead | None = None
    ) -> Iterator[Tensor]:
        layers = []

        def record(index: int, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
            layers.append(states.to(self.device, torch.float32, copy=True))
            states = block(states)
            if index + 1 == self.blocks:
                layers.append(states.to(self.device, torch.float32, copy=True))
            return states

        self._run(ids, record, torch.zeros_like(ids[:, 0]))
        return iter(layers)

    def resume(self, copies: Copies) -> Tensor:
        return self._patched(copies, (), {}).float()

    def observe(self, copies: Copies, sites: Collection[Site]) -> dict[Site, Tensor]:
        seen: dict[Site, Tensor] = {}
        with suppress(_SeenError):
            self._patched(copies, sites, seen)
        return seen

    def require(self, sites: Iterable[Site]) -> None:
        for site in sites:
            known = site.component == "residual" or not 0 < site.layer <= self.blocks
            if not known and site.component not in self.hook_points[site.start].components:
                uses = {SCORE: "cut_attention", MLP_SIDES: "a transcoder"}
                name = uses.get(site.component, site.component)
                has = [c for c in self.hook_points[site.start].components if c != "score"]
                raise UserError(
                    f"`{name}` cannot be used with {self.model.name_or_path}: layer {site.layer} "
                    f"of this {self._config.model_type} model does not show that part. "
                    f"Its components are: {', '.join(['residual', *has])}."
                )
            super().require([site])

    def predictions(self, ids: Tensor, wanted: Tensor) -> Iterator[Tensor]:
        return self._untouched.predictions(ids, wanted)

    def logits(self, ids: Tensor) -> Tensor:
        """The untouched model's logits [sentence, token, vocabulary]."""
        with autocast(self.model, ids, self.bfloat16):
            return model_logits(self.model, ids)

    def _embedded(self, ids: Tensor, lead: Lead | None) -> Tensor:
        seen = []

        def stop(index: int, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
            seen.append(states.to(self.device, torch.float32))
            raise _SeenError

        with suppress(_SeenError):
            self._run(ids, stop, torch.zeros_like(ids[:, 0]))
        return seen[0]

    def _patched(
        self, copies: Copies, watched: Collection[Site], seen: dict[Site, Tensor]
    ) -> Tensor:
        """The copies' logits. With `watched` sites, it fills `seen` and raises `_SeenError`."""
        ids = copies.ids[copies.source]
        sites = {*copies.at, *watched, *(Site.at(layer, "head") for layer in copies.frozen)}

        def tap(site: Site, values: Tensor) -> Tensor:
            if site not in sites:
                return values
            if values.ndim == 3 and len(values) == len(ids) and values.shape[1] > ids.shape[1]:
                unpadded, padding = values.tensor_split([ids.shape[1]], 1)
                return torch.cat([tap(site, unpadded), padding], 1)
            rows = values.reshape(ids.numel(), -1).to(self.device, torch.float32)
            if site.component == "head" and site.layer in copies.frozen:
                rows = copies.frozen[site.layer][copies.source].flatten(0, 1)
            rows = rewritten(rows, copies.at.get(site, ()))
            if site in watched:  # Some models go on to add to it in place.
                seen[site] = rows.unflatten(0, ids.shape).clone()
                if len(seen) == len(watched):
                    raise _SeenError
            return rows.to(values).reshape(values.shape)

        def patch(index: int, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
            if index == copies.layer:
                states = tap(Site.at(index), copies.clean[copies.source].to(states.device))
            if index >= copies.layer:
                inside = [p for p in sites if p.start == index and p.layer > index]
                with ExitStack() as undo:
                    if inside:
                        taps = {p.component: partial(tap, p) for p in inside}
                        self.hook_points[index].attach(taps, undo)
                    return tap(Site.at(index + 1), block(states))
            states = states if self.shortcuts else block(states)
            if index + 1 == self.blocks:
                return tap(Site.at(self.blocks), copies.clean[copies.source].to(states.device))
            return states

        return self._run(ids, patch, copies.read[copies.source])

    @cached_property
    def hook_points(self) -> list[HookPoints]:
        """Where each block keeps its components, as found by running it."""
        found = [HookPoints(self.causal)] * self.blocks

        def visit(index: int, states: Tensor, block: Callable[[Tensor], Tensor]) -> Tensor:
            stack = self.block_list[0]
            # The block below may lie on another GPU.
            states = states.to(next(stack[index % len(stack)].parameters(), states).device)
            found[index] = find_hook_points(stack, block, states, self._config, self.causal)
            return block(states)

        ids = torch.arange(5, 19, device=self.device).view(2, 7)
        with torch.no_grad():
            self._run(ids, visit, ids[:, 0] * 0)
        return found

    def _run(self, ids: Tensor, around: Around, read: Tensor) -> Tensor:
        """The logits [sentence, vocabulary] at the positions `read`."""
        each = torch.arange(len(ids), device=self.device)
        stack, blanks = self.block_list
        calls = count()  # ALBERT calls one module at every depth.

        def step_in(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            extras = blanks
            given = args[0] if args else kwargs.pop("hidden_states")
            # BigBird pads a long input to whole blocks, with tokens that none attends to.
            given, padding = given.tensor_split([ids.shape[1]], 1)

            def padded(states: Tensor) -> Tensor:
                return torch.cat([states, padding.to(states)], 1) if padding.numel() else states

            def block(states: Tensor) -> Tensor:
                nonlocal extras
                states, extras = unpack(forward(padded(states), *args[1:], **kwargs))
                return states[:, : ids.shape[1]]

            states = padded(around(next(calls), given, block))
            return states if extras is None else (states, *extras)

        def narrow(_: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
            return args[0][each.to(args[0].device), read.to(args[0].device), None]

        # No earlier: after its last block, GPT-2 reshapes the states to the sentence's length.
        output = self.model.get_output_embeddings() if self.shortcuts else None
        with ExitStack() as undo:
            if output is not None:
                undo.enter_context(output.register_forward_pre_hook(narrow))
            # A hook can change a module's output but not skip its work, so `forward` is replaced.
            for module in set(stack):
                replace_forward(module, partial(step_in, module.forward), undo)
            logits = self.logits(ids).to(self.device)
        return logits[:, 0] if logits.shape[1] == 1 else logits[each, read]

    @cached_property
    def block_list(self) -> tuple[nn.ModuleList, tuple[Any, ...] | None]:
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
                states, extras = unpack(outputs[0])
                if states.shape == (*ids.shape, self._config.hidden_size):
                    return stack, extras and (None,) * len(extras)
        raise NoBlocksError


def unpack(output: Any) -> tuple[Tensor, tuple[Any, ...] | None]:
    """Blocks return their states alone, or first in a tuple."""
    if isinstance(output, Tensor):
        return output, None
    return output[0], tuple(output[1:])
