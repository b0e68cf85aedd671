"""Which outputs `snakemake --report` shows, under which heading and caption."""

from collections.abc import Callable
from typing import Any

from probegrid.workflow.reporting import TEMPLATES
from probegrid.workflow.stages import Stage

DESCRIPTION = str(TEMPLATES / "workflow.rst")


def marked(report: Callable[..., Any], stage: Stage) -> list[Any]:
    """The stage's files, with the first one flagged by Snakemake's `report`."""
    shown, *others = stage.files
    is_figure = "png" in stage.outputs
    result = "{figure}" if "figure" in stage.names else "models" if is_figure else stage.name
    flagged = report(
        shown,
        caption=str(TEMPLATES / ("figure.rst" if is_figure else f"{stage.name}.rst")),
        category="{study}" if "study" in stage.names else "Summary",
        subcategory="{model}" if "model" in stage.names else "All models",
        labels={"result": result, "kind": "figure" if is_figure else shown.rpartition(".")[2]},
    )
    return [flagged, *others]
