"""Records what a checkout makes of the tiny runs, for the tests beside this file.

The files in tests/stored/0.1.0 come from commit 268098b. Today's code must never remake them.
After a change to tiny_runs.py, record them from that commit again:

    git worktree add ../release 268098b
    python tests/release/record.py ../release tests/stored/0.1.0 [tables] [folder]

interface.yaml is written by hand, from that commit's schema and docs.
"""

import contextlib
import importlib
import json
import re
import sys
import tarfile
import tempfile
from pathlib import Path

# The weights are the model's own, and the logs name the machine's folders.
LEFT_OUT = re.compile(r"weights\.safetensors$|\.pdf$|report\.html$|^\.snakemake/(log|probegrid)\b")


def pack(archive, folder, paths):
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(paths):
            entry = tar.gettarinfo(path, path.relative_to(folder))
            entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
            with path.open("rb") as file:
                tar.addfile(entry, file)


def record_tables(snakefile, work, into):
    """Every table of the tiny runs, and the paths, rules and targets of the first."""
    builders = map(importlib.import_module, ("in_process", "verdicts.hand_built"))
    build = next(module.build for module in builders if hasattr(module, "build"))
    tables, names = [], {}
    for name, config in tiny_runs.RUNS.items():
        (folder := work / name).mkdir()
        tiny_runs.lay_out(folder)
        paths = tiny_runs.outputs(snakefile, folder, config)
        if not names:
            rules = tiny_runs.snakemake(snakefile, folder, config, "--list-rules")
            names = {"rules": sorted(re.findall(r"^\w+", rules, re.MULTILINE)), "paths": paths}
        wanted = [path for path in paths if Path(path).name in tiny_runs.TABLES]
        with contextlib.chdir(folder):
            build(config, *wanted)
        tables += [folder / path for path in wanted]
    pack(into / "tables.tar.xz", work, tables)
    (into / "workflow.json").write_text(json.dumps(names, indent=1) + "\n")


def record_folder(snakefile, work, into):
    """A whole results folder with Snakemake's records, and a probe from an earlier config."""
    tiny_runs.lay_out(work)
    earlier = "results/pair/bert/cells/linear/NOUN/1.probe.npz"
    tiny_runs.snakemake(snakefile, work, tiny_runs.whole_run("SUBJ", "NOUN"), earlier)
    tiny_runs.snakemake(snakefile, work, tiny_runs.whole_run("SUBJ"))
    found = [path for top in ("results", ".snakemake") for path in (work / top).rglob("*")]
    kept = [p for p in found if p.is_file() and not LEFT_OUT.search(str(p.relative_to(work)))]
    pack(into / "folder.tar.xz", work, kept)


if __name__ == "__main__":
    checkout, into = (Path(argument).absolute() for argument in sys.argv[1:3])
    sys.path[:0] = [str(checkout / "scripts"), str(checkout / "tests")]
    import tiny_runs

    parts = {"tables": record_tables, "folder": record_folder}
    for part in sys.argv[3:] or parts:
        with tempfile.TemporaryDirectory() as work:
            parts[part](checkout / "Snakefile", Path(work), into)
