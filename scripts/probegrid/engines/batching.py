"""Batches of one length, so that nothing is padded, halved when memory runs out."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

from probegrid.errors import UserError

T = TypeVar("T")

# Enough rows for the matrix products to reach their rate, few enough to stay near the cache.
_CPU_TOKENS = 1536
_GPU_BYTES_PER_TOKEN = 2**20


class Batcher:
    """`sentences` is the config's batch size; None sizes batches to the device."""

    def __init__(self, device: torch.device, sentences: int | None = None) -> None:
        self._sentences = sentences
        self._tokens = _CPU_TOKENS
        if device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(device)
            self._tokens = max(_CPU_TOKENS, free // _GPU_BYTES_PER_TOKEN)
        self._ceiling = float("inf")

    def run(
        self, lengths: Sequence[int], work: Callable[[slice], T], copies: int = 1, start: int = 0
    ) -> Iterator[tuple[slice, T]]:
        """Calls `work` on runs of equal `lengths`. Each item costs `copies` sentences."""
        while start < len(lengths):
            length = lengths[start]
            tokens = self._sentences * length if self._sentences else self._tokens
            most = max(1, int(min(tokens, self._ceiling)) // (length * copies))
            stop = start + 1
            while stop < min(len(lengths), start + most) and lengths[stop] == length:
                stop += 1
            try:
                result = work(slice(start, stop))
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
                if stop - start == 1:
                    raise UserError(
                        f"One sentence of {length} tokens does not fit in memory. "
                        "Give the job more memory, or choose a smaller model."
                    ) from None
                self._ceiling = (stop - start) // 2 * length * copies
                logging.warning("a batch of %d ran out of memory; halving it.", stop - start)
                continue
            yield slice(start, stop), result
            start = stop


def _is_out_of_memory(error: BaseException) -> bool:
    typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return typed or any(sign in str(error) for sign in ("allocate memory", "out of memory"))
