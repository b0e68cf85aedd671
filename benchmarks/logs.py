"""What a finished job's log says that it used."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Usage:
    """`mathematics_s` is a part of `work_s`. The rest is imports, loading and writing."""

    work_s: float
    mathematics_s: float
    threads: int
    peak_mib: float
    cpu_s: float


def read_usage(log: Path) -> Usage:
    last = log.read_text(encoding="utf-8").strip().rpartition("\n")[2]
    try:
        return Usage(**json.loads(last[last.rindex("{") :]))
    except (ValueError, TypeError):
        raise SystemExit(f"{log} does not end with a finished job's usage. Run it again.") from None
