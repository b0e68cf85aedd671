"""What a job records of its own use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from probegrid.usage import peak_mib


def test_a_peak_of_memory_is_the_processs_own_and_not_its_parents():
    np.ones(2**25)
    script = "from probegrid.usage import peak_mib; b'x' * 2**26; print(peak_mib())"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2] / "scripts")}
    child = float(subprocess.check_output([sys.executable, "-c", script], env=environment))
    assert 64 < child < 128 < 256 < peak_mib()
