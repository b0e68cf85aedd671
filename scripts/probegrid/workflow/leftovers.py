"""Moving the tables and figures that the config no longer asks for out of the way."""

from collections.abc import Callable
from pathlib import Path

from probegrid.workflow.plan import Plan
from probegrid.workflow.stages import RESULTS

OUTDATED = Path(RESULTS, "_outdated")


def set_aside(plan: Plan, is_ours: Callable[[str], bool]) -> list[Path]:
    """Looks only beside this config's own results: other studies may be another config's."""
    folders = {Path(path).parent for path in plan.finals}
    folders |= {folder / "figures" for folder in folders}
    found = sorted(path for folder in folders for path in folder.glob("*.*"))
    moved = [path for path in found if not plan.makes(str(path)) and is_ours(str(path))]
    for path in moved:
        place = OUTDATED / path.relative_to(RESULTS)
        place.parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)
    return moved
