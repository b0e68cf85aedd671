"""A model in the tuned engine's own terms, and its file.

The tensors are named `embed.{tokens,positions,norm}`, `rotary`, `head.{dense,norm,out}` and
`<block>.{qkv,mix,attention_norm,up,gate,down,mlp_norm}`. Linear weights are [out, in].
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor


@dataclass(frozen=True)
class Shape:
    """A model's sizes, and the variant of the transformer block that it uses."""

    blocks: int
    heads: int
    key_heads: int
    head_width: int
    activation: str
    eps: float
    causal: bool = False
    pre_norm: bool = False
    rms_norm: bool = False


@dataclass(frozen=True)
class Blueprint:
    """All that the tuned engine needs to run a model."""

    shape: Shape
    tensors: Mapping[str, Tensor]


def save_blueprint(blueprint: Blueprint, path: Path) -> None:
    """Writes a safetensors file: tied weights once, and in bfloat16 what that holds exactly."""
    stored: dict[str, Tensor] = {}
    first: dict[tuple[int, torch.Size], str] = {}
    names = {}
    for name, tensor in blueprint.tensors.items():
        names[name] = first.setdefault((tensor.data_ptr(), tensor.shape), name)
        if names[name] == name:
            short = tensor.bfloat16()
            stored[name] = (short if torch.equal(short.float(), tensor) else tensor).contiguous()
    metadata = {"shape": json.dumps(asdict(blueprint.shape)), "names": json.dumps(names)}
    save_file(stored, path, metadata)


def open_blueprint(path: Path) -> Blueprint:
    """Tensors are read when asked for, so a job loads only the blocks that it runs."""
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    return Blueprint(
        Shape(**json.loads(metadata["shape"])), _Stored(path, json.loads(metadata["names"]))
    )


class _Stored(Mapping[str, Tensor]):
    def __init__(self, path: Path, names: Mapping[str, str]) -> None:
        self._path, self._names = path, names

    def __getitem__(self, name: str) -> Tensor:
        stored = self._names[name]
        # Each tensor has a mapping of its own, which is freed once the tensor has been packed.
        with safe_open(self._path, "pt") as file:
            return file.get_tensor(stored).float()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
