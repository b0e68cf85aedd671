"""What a run gives."""

from dataclasses import dataclass

from probegrid.workflow.plan import Planned
from probegrid.workflow.runs import Run


@dataclass(frozen=True)
class Results:
    """A run, with the jobs of its tables and figures by name."""

    run: Run
    tables: dict[str, Planned]
    figures: dict[str, Planned]
