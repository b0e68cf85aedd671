"""Choosing the fastest matrix product: measured once per machine and kept, so runs repeat."""

import contextlib
import hashlib
import json
import platform
import time
from collections.abc import Callable
from pathlib import Path

import safer
import torch
from filelock import FileLock

from probegrid.engines.products import PRODUCTS, Product
from probegrid.jobs.hashes import user_cache

_ROWS, _WIDTH = 1024, 768
# The head gets one row a sentence. With so few, packing the weights on each call can cost half.
HEAD_ROWS = 64
# Its weight is too large for the processor's cache, which can change the fastest product.
_HEAD_OUTPUTS = 20_000


def fastest_product(precision: str, rows: int = _ROWS) -> type[Product]:
    """Returns the product that this machine runs fastest on so many rows."""
    rates = kept_rates(precision, rows)
    return PRODUCTS[max(rates, key=lambda name: rates[name])]


def kept_rates(precision: str, rows: int = _ROWS) -> dict[str, float]:
    """Each working product's FLOP/s, as first measured on this kind of machine."""
    machine = hashlib.sha256(f"{processor()} {torch.__version__} {list(PRODUCTS)}".encode())
    machine.update(b"%d" % _outputs(rows))
    folder = user_cache()
    path = folder / f"products-{precision}-{rows}-{machine.hexdigest()[:12]}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # Jobs that start together use one measurement.
            if not _read_rates(path):
                # One thread's own time is not upset by the other jobs on the machine.
                threads = torch.get_num_threads()
                torch.set_num_threads(1)
                rates = measure_rates(precision, 8, time.thread_time, rows)
                torch.set_num_threads(threads)
                with safer.open(path, "w", temp_file=True) as file:
                    json.dump(rates, file)
    except OSError:  # A choice that cannot be kept could differ from run to run.
        if not _read_rates(path):
            return {"portable": measure_rates(precision, 8, rows=rows)["portable"]}
    return _read_rates(path)


def _outputs(rows: int) -> int:
    return _HEAD_OUTPUTS if rows == HEAD_ROWS else 4 * _WIDTH


def _read_rates(path: Path) -> dict[str, float]:
    """A file that is missing or damaged has none."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}


def measure_rates(
    precision: str,
    rounds: int = 5,
    clock: Callable[[], float] = time.perf_counter,
    rows: int = _ROWS,
) -> dict[str, float]:
    """FLOP/s of a feed-forward layer or a head, for each product that runs here and is right."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(rows, _WIDTH, generator=generator)
    weight = torch.randn(_outputs(rows), _WIDTH, generator=generator) / _WIDTH**0.5
    is_head = rows == HEAD_ROWS
    hidden = x[:37] @ weight.T
    expected = hidden if is_head else torch.nn.functional.gelu(hidden) @ weight + x[:37]
    dtype = getattr(torch, precision)

    def layer(product: type[Product]) -> Callable[[torch.Tensor], torch.Tensor]:
        (up := product(weight, None, dtype)).pack()
        if is_head:
            return up
        (down := product(weight.T, None, dtype)).pack()
        return lambda some: down(up(some, "gelu"), residual=some)

    working = {}
    for name, product in PRODUCTS.items():
        with contextlib.suppress(RuntimeError, AttributeError):  # Not in this build of torch.
            error = ((run := layer(product))(x[:37]) - expected).abs().max()
            if error < (1e-3 if dtype == torch.float32 else 0.3):
                working[name] = run
    rates, operations = dict.fromkeys(working, 0.0), (2 if is_head else 4) * weight.numel()
    for _ in range(1 + rounds):
        for name, run in working.items():
            # Emulated bfloat16 can be a hundred times slower, which a few rows show well enough.
            some = x if rates[name] > 2e10 else x[:32]
            start = clock()
            run(some)
            rates[name] = max(rates[name], len(some) * operations / (clock() - start))
    return rates


def processor() -> str:
    """Returns the name of this machine's processor."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return f"{line.partition(':')[2].strip()} {torch.backends.cpu.get_cpu_capability()}"
    return platform.processor() or platform.machine()
