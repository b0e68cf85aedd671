"""Where a language model encodes a property, and where it uses it."""

from pathlib import Path

__version__ = "0.3.0"


def snakefile() -> Path:
    """The workflow. A checkout has it above `scripts/`, and a wheel beside the library."""
    packages = Path(__file__).parents[1]
    folder = packages.parent if packages.name == "scripts" else packages / "probegrid_workflow"
    return folder / "Snakefile"
