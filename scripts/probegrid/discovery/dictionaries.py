"""Sparse autoencoders and transcoders of SAELens and of sparsify, read by those libraries."""

import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from probegrid.discovery.banks import Bank
from probegrid.discovery.folders import SAE_LENS
from probegrid.engines.engine import Engine
from probegrid.errors import UserError
from probegrid.sites import MLP_SIDES, RESIDUAL, Site
from probegrid.tokens.trials import Trial

# The most of the states' variance that a dictionary may leave unexplained.
MOST_UNEXPLAINED = 0.5
_MEASURED_TOKENS = 2048
# By TransformerLens's hook: the component, and its layer less the block's number.
_HOOKS = {
    "hook_resid_pre": (RESIDUAL, 0),
    "hook_resid_post": (RESIDUAL, 1),
    "hook_attn_out": ("attention", 1),
    "attn.hook_z": ("head", 1),
    "hook_mlp_out": ("mlp", 1),
    "mlp.hook_post": ("neuron", 1),
}
# A transcoder's input, as a part of `MLP_SIDES`.
_STANDARDISED, _NORMED = 0, 1
_TRANSCODED = {"ln2.hook_normalized": _STANDARDISED, "mlp.hook_in": _NORMED}
_MODULES = {"": RESIDUAL, "mlp": "mlp"} | dict.fromkeys(
    ("attn", "attention", "self_attn"), "attention"
)
_PREFIXES = {
    RESIDUAL: "RES", "attention": "ATT", "head": "HEADS", "mlp": "MLP", "neuron": "NEURONS",
    MLP_SIDES: "TC",
}  # fmt: skip


@dataclass(frozen=True)
class Dictionary(Bank):
    """Its features are patched by what they decode to, so its error stays as it is."""

    folder: Path
    width: int  # Of what it reads.
    features: Callable[[Tensor], Tensor]
    decode: Callable[[Tensor], Tensor]
    reconstruct: Callable[[Tensor], Tensor]
    reads: int | None = None  # A transcoder's part of the site's values.
    centred: bool = False  # It was trained on a model whose writing weights have a mean of zero.

    def encode(self, values: Tensor) -> Tensor:
        return self.features(self._input(values))

    def moved(self, values: Tensor, codes: Tensor, new: Tensor) -> Tensor:
        change = self.decode(new) - self.decode(codes)
        return values + torch.nn.functional.pad(change, (values.shape[1] - change.shape[1], 0))

    def slopes(self, codes: Tensor, slopes: Tensor) -> Tensor:
        with torch.enable_grad():
            decoded = self.decode(leaf := codes.detach().requires_grad_())
        return torch.autograd.grad(decoded, leaf, slopes[:, -decoded.shape[1] :])[0]

    def unexplained(self, values: Tensor) -> float:
        """Returns the share of the variance of what it should give that it does not."""
        if (width := (given := self._input(values)).shape[1]) != self.width:
            raise UserError(
                f"{self.folder}: it reads {self.width} values, and the model has {width} there. "
                "Name a dictionary that was trained on this model."
            )
        wanted = given if self.reads is None else self._centre(values.chunk(3, 1)[2])
        error = (self.reconstruct(given) - wanted).square().sum()
        return float(error / (wanted - wanted.mean(0)).square().sum())

    def _input(self, values: Tensor) -> Tensor:
        return self._centre(values) if self.reads is None else values.chunk(3, 1)[self.reads]

    def _centre(self, x: Tensor) -> Tensor:
        writes = self.site.component not in ("head", "neuron")
        return x - x.mean(-1, keepdim=True) if self.centred and writes else x


def load_dictionaries(folders: Sequence[Path], engine: Engine) -> list[Dictionary]:
    """Returns the dictionaries in the order of their sites."""
    found: dict[Site, Dictionary] = {}
    for folder in folders:
        entry = (_of_sae_lens if (folder / SAE_LENS).exists() else _of_sparsify)(
            folder, engine.device
        )
        if entry.site.layer > engine.blocks:
            raise UserError(
                f"{folder}: it is of layer {entry.site.layer}, and the model has {engine.blocks}. "
                "Name a dictionary that was trained on this model."
            )
        if (other := found.setdefault(entry.site, entry)) is not entry:
            raise UserError(
                f"{other.folder} and {folder} are of the same site. Give each an entry of "
                "`discover`, with its own `name`."
            )
    return sorted(found.values(), key=lambda entry: entry.site.depth)


@torch.no_grad()
def check_fit(
    dictionaries: Sequence[Dictionary], engine: Engine, trials: Sequence[Trial]
) -> list[float]:
    """Returns each one's unexplained variance in the trials, and refuses one that does not fit."""
    sites, states, tokens = [entry.site for entry in dictionaries], [], 0
    for ids in dict.fromkeys(side.context() for t in trials for side in (t.own, t.twin)):
        if tokens < _MEASURED_TOKENS:
            states.append(engine.values(engine.indices([ids]), sites))
            tokens += len(ids)
    shares = []
    for entry in dictionaries:
        # A first token's state is far larger than the others, and is seldom trained on.
        shares.append(entry.unexplained(torch.cat([found[entry.site][0, 1:] for found in states])))
        if not shares[-1] <= MOST_UNEXPLAINED:
            raise UserError(
                f"{entry.folder}: on this study's sentences its error is {shares[-1]:.0%} of the "
                f"states' variance, and at most {MOST_UNEXPLAINED:.0%} is accepted. Name a "
                "dictionary that was trained on this model, at this site and on such text."
            )
    return shares


def _names(site: Site, count: int) -> list[str]:
    prefix = f"{_PREFIXES[site.component]}{site.start}"
    return [f"{prefix}F{number}" for number in range(count)]


def _loaded(library: str, load: Callable[[Any], Any], folder: Path) -> Any:
    try:
        module = importlib.import_module(library)
    except ImportError:
        fix = "Install it with `pip install 'probegrid[dictionaries]'`."
        raise UserError(f"{folder} needs the library {library}. {fix}") from None
    try:
        return load(module).float().eval().requires_grad_(False)
    except Exception as error:  # Each way of being damaged fails in its own way.
        fault = f"{library} cannot read it ({error!r})"
        raise UserError(f"{folder}: {fault}. Save or download it again.") from None


def _of_sae_lens(folder: Path, device: torch.device) -> Dictionary:
    sae = _loaded(
        "sae_lens", lambda m: m.SAE.load_from_disk(folder, str(device), "float32"), folder
    )
    about = sae.cfg.metadata
    found = re.fullmatch(r"blocks\.(\d+)\.(.+)", about.hook_name or "")
    block, hook = (int(found[1]), found[2]) if found else (0, "")
    known = _TRANSCODED if "transcoder" in sae.cfg.architecture() else _HOOKS
    beyond = about.hook_name_out not in (None, f"blocks.{block}.hook_mlp_out")
    if hook not in known or beyond or about.hook_head_index is not None:
        raise UserError(
            f"{folder / 'cfg.json'}: its `hook_name`, {about.hook_name}, is no site here. Name a "
            f"dictionary of one block's {', '.join(known)}."
        )
    if hook == "attn.hook_z":
        sae.turn_off_forward_pass_hook_z_reshaping()
    component, above = _HOOKS.get(hook, (MLP_SIDES, 1))
    site = Site.at(block + above, component)

    def decode(codes: Tensor) -> Tensor:
        # A dictionary that rescales each input keeps the scale for one decoding, and deletes it.
        scales = dict(vars(sae))
        decoded = sae.decode(codes)
        vars(sae).update(scales)
        return decoded

    centred = bool((about.model_from_pretrained_kwargs or {}).get("center_writing_weights"))
    coder = sae.cfg.d_in, sae.encode, decode, sae
    return Dictionary(
        site, _names(site, sae.cfg.d_sae), folder, *coder, _TRANSCODED.get(hook), centred
    )


def _of_sparsify(folder: Path, device: torch.device) -> Dictionary:
    found = re.search(r"(?:^|\.)(\d+)(?:\.([a-z_]+?))?(?:_seed\d+)?$", folder.name)
    sae = _loaded("sparsify", lambda m: m.SparseCoder.load_from_disk(folder, device), folder)
    component = _MODULES.get(found[2] or "", "") if found else ""
    if not (found and component) or (sae.cfg.transcode and component != "mlp"):
        raise UserError(
            f"{folder}: sparsify names a folder after its module, and this name gives no site. "
            "Keep a name such as layers.3, layers.3.attention or, for a transcoder, layers.3.mlp."
        )
    site = Site.at(int(found[1]) + 1, MLP_SIDES if sae.cfg.transcode else component)

    def features(x: Tensor) -> Tensor:
        values, indices, _ = sae.encode(x)
        return x.new_zeros(len(x), sae.num_latents).scatter_(1, indices, values)

    def decode(codes: Tensor) -> Tensor:  # The library's own takes only the top few, on a GPU.
        return codes @ sae.W_dec + sae.b_dec

    def reconstruct(x: Tensor) -> Tensor:
        return decode(features(x)) + (0 if sae.W_skip is None else x @ sae.W_skip.mT)

    coder = sae.d_in, features, decode, reconstruct
    reads = _NORMED if sae.cfg.transcode else None
    return Dictionary(site, _names(site, sae.num_latents), folder, *coder, reads)
