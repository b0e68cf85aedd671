import gc
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# A shell's background jobs ignore interrupts, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the public corpora in ../shared/data")
    return folder


@pytest.fixture(scope="module", autouse=True)
def frozen_imports():
    """Each engine starts with a collection, which would walk all of torch and transformers."""
    gc.collect()
    gc.freeze()
