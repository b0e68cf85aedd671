"""`make test-cluster`: one small study under a real Slurm and on this machine, compared."""

import gzip
import io
import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from cluster.one_node import ask, one_node_slurm

ROOT = Path(__file__).resolve().parents[2]
TOLERANCE = 1e-4
STUDY = {
    "name": "small",
    "kind": "pairs",
    "template": "subject_number",
    "size": {"train": 60, "dev": 10, "test": 20},
    "regions": ["SUBJ", "MASK"],
    "layers": [0, 1],
    "codelength": {"shuffles": 1},
}
# The last options are for a Slurm with no accounting database.
SLURM = [
    *("--profile", str(ROOT / "profiles/slurm"), "--cores", "2", "--retries", "0"),
    *("--slurm-init-seconds-before-status-checks", "3", "--seconds-between-status-checks", "3"),
    *("--slurm-status-command", "squeue", "--slurm-no-account"),
]


def main(model=None):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))
    folder = Path(tempfile.mkdtemp(prefix="probegrid-"))
    with one_node_slurm(folder / "daemons"):
        print(f"Working in {folder}, which is kept if a check fails.", flush=True)
        config = {"models": [model or _tiny_model(folder / "tiny")], "studies": [STUDY]}
        (folder / "config.yaml").write_text(json.dumps(config))
        slurm = _run(folder, "slurm", SLURM)
        states = ask("squeue", "--states=all", "--format=%T")
    jobs = len(list((folder / "slurm/results/_logs").rglob("*.log")))
    print(f"{jobs} jobs in {len(states)} submissions")
    if set(states) != {"COMPLETED"}:
        sys.exit(f"The submissions ended as {states}.")

    one, two, again = (
        _run(folder, name, ["--cores", cores])
        for name, cores in (("one_core", "1"), ("two_cores", "2"), ("two_cores_again", "2"))
    )
    gaps = {
        "Slurm and two cores": largest_difference(slurm, two),
        "one core and two": largest_difference(one, two),
    }
    for name, gap in gaps.items():
        print(f"{name}: {len(two)} tables differ by at most {gap:.2g}")
    print(f"two runs: the tables are {'identical' if two == again else 'NOT identical'}")
    if max(gaps.values()) > TOLERANCE or two != again:
        sys.exit("The tables differ.")
    shutil.rmtree(folder)


def read_tables(results):
    """Each table's bytes, by its path."""
    tables = {path: path.read_bytes() for path in results.rglob("*.tsv")}
    tables |= {path: gzip.decompress(path.read_bytes()) for path in results.rglob("*.tsv.gz")}
    return {str(path.relative_to(results)): text for path, text in tables.items()}


def largest_difference(first, second):
    """Infinite if anything but a number differs."""
    if first.keys() != second.keys():
        return np.inf
    return max((_gap(first[n], second[n]) for n in first if first[n] != second[n]), default=0.0)


def _gap(first, second):
    one, other = (pd.read_csv(io.BytesIO(text), sep="\t") for text in (first, second))
    numbers = one.select_dtypes("number").columns
    if not one.isna().equals(other.isna()):
        return np.inf
    if not one.drop(columns=numbers).equals(other.drop(columns=numbers)):
        return np.inf
    return float(np.nanmax((one[numbers] - other[numbers]).abs().to_numpy(), initial=0))


def _tiny_model(folder):
    from tiny_models import save_tiny_model

    # With each word one token, twins align.
    lexicon = (ROOT / "scripts/probegrid/data/lexicons/english.yaml").read_text(encoding="utf-8")
    words = re.findall("[a-z]+", lexicon)
    return str(save_tiny_model(folder, words=[*words, *map(str.title, words)]))


def _run(folder, name, options):
    start, log = time.monotonic(), folder / f"{name}.log"
    (folder / name).mkdir()
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile"]
    command += ["--configfile", folder / "config.yaml", *options]
    with log.open("w") as file:
        done = subprocess.run(command, cwd=folder / name, stdout=file, stderr=file)
    if done.returncode:
        sys.exit(f"The run {name} failed. See {log}.")
    print(f"{name}: {time.monotonic() - start:.0f} s", flush=True)
    return read_tables(folder / name / "results")


if __name__ == "__main__":
    main(*sys.argv[1:])
