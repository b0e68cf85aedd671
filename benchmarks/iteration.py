"""What a researcher waits for: a small study, a mended row, all verdicts, and a busy machine.

Each is a whole `probegrid run` in an empty folder. CPU time counts every process of the run.
"""

import argparse
import compileall
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from benchmarks.logs import read_usage
from benchmarks.pairs import make_contest
from benchmarks.reporting import ROOT, Row, at_least, at_most, print_table, print_targets, save
from benchmarks.workspace import template_study

RELEASE = "033d89d"
_SMALL = ("distilbert/distilbert-base-cased", "distilbert/distilgpt2")
_ONLY_INTERCHANGE = {"probes": [], "interventions": ["interchange"]}
# The hook loop pays the same for every pair and cell, so it is timed on a few.
_LOOP_PAIRS, _LOOP_LAYERS = 16, [0, 1]


class Cost(NamedTuple):
    """A run's seconds, and the CPU seconds of each stage's jobs."""

    wall: float
    cpu: float
    stages: dict[str, float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["small", "edit", "decided", "busy"])
    parser.add_argument("--model", help="default: DistilBERT; for `decided` BERT, or a GPT-2")
    parser.add_argument("--pairs", type=int, default=1000, help="for `edit` and `decided`")
    parser.add_argument("--layers", type=int, nargs="+", help="default: all")
    arguments = parser.parse_args()
    study = template_study("s", 16, arguments.pairs) | _ONLY_INTERCHANGE
    study |= {"layers": arguments.layers} if arguments.layers else {}
    with tempfile.TemporaryDirectory() as name:
        if arguments.part == "small":
            small(Path(name))
        elif arguments.part == "busy":
            busy(Path(name))
        elif arguments.part == "edit":
            edit(Path(name), arguments.model or _SMALL[0], study)
        else:
            decided(Path(name), arguments.model or "google-bert/bert-base-cased", study)


def small(folder: Path) -> None:
    """Twelve pairs, four cells and two small models, from nothing to the report."""
    study = template_study("s", 8, 4) | {"regions": ["ART1", "SUBJ"], "layers": [1, 5]}
    study |= {"metrics": ["accuracy"], "interventions": ["interchange"]}
    config = {"models": list(_SMALL), "studies": [study]}
    run(folder / "warm", config)  # It fetches the models, and measures the matrix products.
    costs = {
        RELEASE: run(folder / "then", config, root=released(folder)),
        "today": run(folder / "now", config),
    }
    ratio = costs[RELEASE].wall / costs["today"].wall
    report("small", costs, [at_least(f"the small study's time against {RELEASE}", ratio, 1.6)])


def busy(folder: Path) -> None:
    """A sweep of heads with one thread and with two, beside a busy process for each core."""
    study = template_study("s", 2, 12) | _ONLY_INTERCHANGE | {"components": ["head"], "layers": [2]}
    config, costs = {"models": [_SMALL[1]], "studies": [study]}, {}
    spinning = [sys.executable, "-c", "while True: pass"]
    with ExitStack() as others:
        for _ in range(os.cpu_count() or 1):
            others.callback(others.enter_context(subprocess.Popen(spinning)).kill)
        for cores in "12":  # With room for one job only, it gets every core.
            limits = "--cores", cores, "--resources", "mem_mb=3000"
            costs[f"--cores {cores}"] = run(folder / cores, config, "results/scores.tsv", *limits)
    one, two = (cost.stages["sweep"] for cost in costs.values())
    report(
        "busy",
        costs,
        [at_most("the sweep's CPU time with two threads against one", two / one, 1.5)],
    )


def edit(folder: Path, model: str, study: dict[str, Any]) -> None:
    """A table of test pairs under interchange, and again with one word of one row changed."""
    config = {"models": [model], "studies": [study]}
    run(folder / "made", config, "results/s/stimuli.tsv")
    table = pd.read_csv(folder / "made/results/s/stimuli.tsv", sep="\t", keep_default_na=False)
    table = table.query("split == 'test'").head(2 * study["size"]["test"]).reset_index(drop=True)
    table.to_csv(path := folder / "pairs.tsv", sep="\t", index=False)
    own = {"table": str(path), "target": "VERB", "answers": "english_verb_number"}
    own |= {key: value for key, value in study.items() if key not in ("template", "size")}
    config["studies"] = [own | {"both_directions": False}]
    costs = {"first run": run(folder / "work", config)}
    table.loc[len(table) // 4 * 2, "ADJ"] = "mended"
    table.to_csv(path, sep="\t", index=False)
    costs["mended"] = run(folder / "work", config)
    ratio = costs["first run"].cpu / costs["mended"].cpu
    measure = f"one mended row of {len(table) // 2:,} pairs against the first run, in CPU time"
    report("edit", costs, [at_least(measure, ratio, 10)])


def decided(folder: Path, model: str, study: dict[str, Any]) -> None:
    """Every verdict on use under `stop: decided`, against the hook loop on every pair and cell."""
    contest, out = make_contest(model, _LOOP_PAIRS, _LOOP_LAYERS), folder / "loop.json"
    contest.save(given := folder / "contest.json")
    peer = [sys.executable, "-m", "benchmarks.contestants.peer", str(given), str(out)]
    subprocess.run([*peer, "hooks", "documented"], cwd=ROOT, check=True)
    # It makes a pass for each cell, and one for the twin.
    passes = _LOOP_PAIRS * (len(_LOOP_LAYERS) * len(contest.positions) + 1)
    per_pass = json.loads(out.read_text(encoding="utf-8"))["seconds"] / passes

    config = {"models": [{"source": model, "name": "m"}], "studies": [study], "stop": "decided"}
    then = run(folder / "then", config, table := "results/s/m/verdicts.tsv", root=released(folder))
    cost = run(folder / "work", config, table)
    verdicts = pd.read_csv(folder / "work" / table, sep="\t").query("used != 'not_tested'")
    by_answer = verdicts.groupby("used")["effect_n"].agg(["size", "min", "median", "max"])
    columns = ("Used", "Cells", "Fewest pairs", "Median", "Most")
    print_table("Verdicts", columns, by_answer.itertuples())
    loop = per_pass * study["size"]["test"] * (len(verdicts) + 1)
    share = 100 * (verdicts["used"] != "undecided").mean()
    print(f"\nAt its rate, the hook loop's full grid takes {loop:,.0f} s.")
    measure = f"all verdicts against that, where {RELEASE} has {loop / then.wall:.1f}×"
    targets = [
        at_least(measure, loop / cost.wall, round(4 / 3 * loop / then.wall, 1)),
        at_least("cells decided", share, 95, "%"),
    ]
    report("decided", {RELEASE: then, "today": cost}, targets)


def released(folder: Path) -> Path:
    """Unpacks the release's checkout into a folder, and returns that."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def run(folder: Path, config: dict[str, Any], *targets: str, root: Path = ROOT) -> Cost:
    """Runs a checkout's own `probegrid run` in a folder, with its bytecode compiled."""

    def clocks() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.time(), used.ru_utime + used.ru_stime

    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    compileall.compile_dir(root / "scripts", quiet=1)
    command = [sys.executable, "-c", "from probegrid.cli.main import main; main()", "run", *targets]
    environment = os.environ | {"PYTHONPATH": str(root / "scripts")}
    # Where pyarrow is installed, its thread would keep the release from forking its jobs.
    environment["JE_ARROW_MALLOC_CONF"] = "background_thread:false"
    start, before = clocks()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    end, after = clocks()
    if done.returncode:
        raise SystemExit(f"A run failed:\n{done.stderr[-3000:]}")
    stages: Counter[str] = Counter()
    for log in folder.glob("results/_logs/**/*.log") if root == ROOT else ():
        stages.update({log.stem: read_usage(log).cpu_s * (log.stat().st_mtime > start)})
    return Cost(end - start, after - before, dict(stages))


def report(part: str, costs: dict[str, Cost], targets: list[Row]) -> None:
    """Prints and keeps the runs' times, the last one's profile, and the targets."""
    save(f"iteration-{part}", {"costs": costs, "targets": targets})
    rows = [(name, own.wall, own.cpu) for name, own in costs.items()]
    print_table(f"On {os.cpu_count()} cores", ("Run", "Seconds", "CPU seconds"), rows)
    name, last = [*costs.items()][-1]
    parts = last.stages | {"Snakemake, planning and imports": last.cpu - sum(last.stages.values())}
    largest = [own for own in sorted(parts.items(), key=lambda own: -own[1]) if own[1] >= 0.2]
    print_table(f"The profile of: {name}", ("Stage", "CPU seconds"), largest)
    print_targets(targets)


if __name__ == "__main__":
    main()
