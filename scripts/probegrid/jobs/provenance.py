"""Records what one model's results in one study were made from."""

import json
import platform
from importlib.metadata import PackageNotFoundError, version

from probegrid.jobs.job import Job

_PACKAGES = (
    "probegrid", "concept-erasure", "h5py", "lemminflect", "matplotlib", "numpy", "pandas",
    "scikit-learn", "scipy", "snakemake", "tokenizers", "torch", "transformers",
)  # fmt: skip


def run(job: Job) -> None:
    engine = json.loads(job.input("engine").read_text(encoding="utf-8"))["engine"]
    packages = {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}
    record = {**job.settings, "engine": engine, "packages": packages, "key": job.key}
    text = json.dumps(record, indent=1, ensure_ascii=False)
    job.output("provenance").write_text(text + "\n", encoding="utf-8")


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"
