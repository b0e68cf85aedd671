"""Records what a checkout makes of the tiny runs, for the tests beside this file.

Later code must never remake a release's files. After a change to tiny_runs.py, record those of
0.1.0 from its commit again:

    git worktree add ../release 268098b
    python tests/release/record.py ../release tests/stored/0.1.0 tables folder

Each interface.yaml is written by hand, from that commit's schema and docs. For 0.2.0:

    git worktree add ../release 033d89d
    python tests/release/record.py ../release tests/stored/0.2.0 probes studies workflow

For 0.3.0, from the checkout that was released:

    python tests/release/record.py . tests/stored/0.3.0 probes studies workflow

A new release records at least `probes`, from its own checkout. Only a corrected result, which the
changelog names, is a reason to record this checkout's tables again:

    python tests/release/record.py . tests/stored/current current
"""

import contextlib
import importlib
import json
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

# The weights are the model's own, and the logs name the machine's folders.
LEFT_OUT = re.compile(r"weights\.safetensors$|\.pdf$|report\.html$|^\.snakemake/(log|probegrid)\b")
STUDIES = {"0.2.0": "release.tiny_studies", "0.3.0": "release.tiny_searches"}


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


def record_probes(snakefile, work, into):
    """A cache, both kinds of probe and their tables, for test_stored_probes.py."""
    from in_process import build
    from verdicts.hand_built import save_hand_built_model, write_pairs

    save_hand_built_model(work / "built")
    write_pairs(work / "pairs.tsv", {"train": 8, "dev": 2, "test": 4})
    study = {"name": "s", "kind": "pairs", "table": "pairs.tsv", "target": "VERB", "layers": [0]}
    study |= {"regions": ["READ"], "probes": ["linear", "mlp"], "mlp": {"units": 4}}
    study |= {"metrics": ["accuracy", "v_information"], "interventions": ["interchange"]}
    own = ["activations/layer_0.h5", "items.tsv.gz", "tokens/items.json"]
    own += [f"cells/{method}/READ/0.probe.npz" for method in study["probes"]]
    names = ["scores.tsv", *(f"s/built/{name}" for name in own)]
    with contextlib.chdir(work):
        build({"models": ["./built"], "studies": [study]}, *(f"results/{name}" for name in names))
    for name in names:
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(work / "results" / name, into / name)


def record_studies(snakefile, work, into):
    """A results folder with what the release was the first to store, less its figures."""
    tiny_studies = importlib.import_module(STUDIES[into.name])
    tiny_studies.lay_out(work)
    tiny_runs.snakemake(snakefile, work, tiny_studies.CONFIG)
    found = (path for path in (work / "results").rglob("*") if path.is_file())
    # Of the caches, only the probed layer's are kept.
    left_out = re.compile(r"/figures/|/_logs/|/_models/|\.html$|layer_[^1]\.h5$")
    pack(into / "studies.tar.xz", work, [p for p in found if not left_out.search(str(p))])


def record_workflow(snakefile, work, into):
    """The rules, targets and paths of that folder's config."""
    tiny_studies = importlib.import_module(STUDIES[into.name])
    tiny_studies.lay_out(work)
    run = snakefile, work, tiny_studies.CONFIG
    rules = re.findall(r"^\w+", tiny_runs.snakemake(*run, "--list-rules"), re.MULTILINE)
    names = {"rules": sorted(rules), "paths": tiny_runs.outputs(*run)}
    (into / "workflow.json").write_text(json.dumps(names, indent=1) + "\n")


def record_current(snakefile, work, into):
    """The tables of every method."""
    from in_process import build, planned
    from release import every_method, tiny_studies

    tiny_studies.lay_out(work)
    with contextlib.chdir(work):
        wanted = [p for p in planned(every_method.CONFIG).files if p.name in every_method.TABLES]
        build(every_method.CONFIG, *wanted)
    pack(into / "tables.tar.xz", work, [work / path for path in wanted])


if __name__ == "__main__":
    checkout, into = (Path(argument).absolute() for argument in sys.argv[1:3])
    sys.path[:0] = [str(checkout / "scripts"), str(checkout / "tests")]
    import tiny_runs

    parts = {"tables": record_tables, "folder": record_folder}
    parts |= {"probes": record_probes, "studies": record_studies}
    parts |= {"workflow": record_workflow, "current": record_current}
    into.mkdir(exist_ok=True)
    for part in sys.argv[3:]:
        with tempfile.TemporaryDirectory() as work:
            parts[part](checkout / "Snakefile", Path(work), into)
