"""How a benchmark shows its figures, and where it keeps them."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).absolute().parents[1]
SAVED = ROOT / "benchmarks/results"

Row = Sequence[object]


def print_table(title: str, columns: Row, rows: Iterable[Row]) -> None:
    print(f"\n### {title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(_shown, row)), "|", flush=True)


def print_targets(rows: Iterable[Row]) -> None:
    print_table("Targets", ("Measure", "Measured", "Target", "Verdict"), rows)


def at_least(measure: str, value: float, target: float, unit: str = "×") -> Row:
    return measure, _shown(value) + unit, f"≥ {target:g}{unit}", _verdict(value >= target)


def at_most(measure: str, value: float, target: float, unit: str = "×") -> Row:
    return measure, _shown(value) + unit, f"≤ {target:g}{unit}", _verdict(value <= target)


def save(name: str, figures: object) -> None:
    SAVED.mkdir(exist_ok=True)
    (SAVED / f"{name}.json").write_text(json.dumps(figures, indent=1), encoding="utf-8")


def saved(name: str) -> dict[str, Any]:
    path = SAVED / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
