"""Large models through the whole pipeline, under a limit of memory. It needs Linux.

`study` runs an agreement study to its report, once for each limit, and holds it to a hook loop.
`shape` runs a few cells on random weights of Llama-3-8B's shape, which take 16 GB of disk.
`edges` scores every edge, and tests one circuit.
"""

import argparse
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import yaml

from benchmarks.logs import read_usage
from benchmarks.reporting import ROOT, SAVED, at_least, at_most, print_table, print_targets, save

LLAMA_3_8B = {
    "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 128256,
    "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 8192,
    "rope_theta": 500000.0, "rms_norm_eps": 1e-5, "architectures": ["LlamaForCausalLM"],
}  # fmt: skip
STUDY = {
    "name": "number",
    "kind": "pairs",
    "template": "subject_number",
    "answers": "pair",
    "regions": ["ART1", "SUBJ"],
    "metrics": ["accuracy"],
    "interventions": ["interchange"],
}
CHECKED_PAIRS = 3


@dataclass(frozen=True)
class Measured:
    """One run. Memory is the peak of the sum over its processes, so shared pages count for each."""

    limit_mb: int
    seconds: float
    jobs_cpu_s: float
    model_core_s: float  # In the model's arithmetic: not in packing weights that are then held.
    anonymous_mb: int
    resident_mb: int
    results_mb: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["study", "shape", "edges"])
    parser.add_argument("--model", default="EleutherAI/pythia-1.4b", help="not for `shape`")
    parser.add_argument("--limits", type=int, nargs="+", help="in MB; 0 is none")
    parser.add_argument("--pairs", type=int, help="test pairs; as many again to train probes")
    parser.add_argument("--cores", default="all")
    options = parser.parse_args()
    SAVED.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SAVED) as folder:
        {"study": study, "shape": shape, "edges": edges}[options.part](options, Path(folder))


def study(options: argparse.Namespace, folder: Path) -> None:
    size = {"train": options.pairs or 24, "dev": 0, "test": options.pairs or 24}
    config = {"models": [options.model], "studies": [STUDY | {"size": size, "layers": [2, 10, 18]}]}
    limits = options.limits or [3000, 0]
    runs = [measure(config, folder / str(limit), limit, options.cores) for limit in limits]
    show(options.model, runs)
    error = hook_loop_error(options.model, [folder / f"{limit}/results" for limit in limits])
    targets = [at_most("Difference from a hook loop", error, 1e-3, " nats")]
    for run in (run for run in runs if run.limit_mb):
        targets.append(at_most("Anonymous memory", run.anonymous_mb, run.limit_mb, " MB"))
        for free in (other for other in runs if not other.limit_mb):
            targets.append(at_least("Speed under the limit", free.seconds / run.seconds, 0.7))
            steady = free.model_core_s / run.model_core_s
            targets.append(at_least("The same, in the arithmetic alone", steady, 0.7))
    print_targets(targets)


def shape(options: argparse.Namespace, folder: Path) -> None:
    save_random_llama(model := folder / "llama-3-8b-shape")
    size = {"train": 2, "dev": 0, "test": options.pairs or 4}
    cells = STUDY | {"size": size, "layers": [8, 24], "probes": []}
    config = {"models": [str(model)], "studies": [cells]}
    runs = [
        measure(config, folder / str(limit), limit, options.cores, "results/scores.tsv")
        for limit in options.limits or [8000]
    ]
    show(model.name, runs)
    print_targets(at_most("Anonymous memory", run.anonymous_mb, 8000, " MB") for run in runs)


def edges(options: argparse.Namespace, folder: Path) -> None:
    size = {"train": options.pairs or 8, "dev": 0, "test": 2}
    search = {
        "probes": [],
        "interventions": [],
        "discover": {"over": "edges", "sizes": [1000], "exact": 0},
    }
    config = {"models": [options.model], "studies": [STUDY | search | {"size": size}]}
    (limit, *_) = options.limits or [8000]
    run = measure(config, folder / "edges", limit, options.cores, "results/scores.tsv")
    show(f"{options.model}-edges", [run])
    print_targets([at_most("Anonymous memory", run.anonymous_mb, limit, " MB")])


def show(model: str, runs: list[Measured]) -> None:
    save(f"large-{Path(model).name}", [asdict(run) for run in runs])
    columns = "mem_mb", "Seconds", "Jobs' CPU s", "Arithmetic, core s", "Anonymous MB"
    rows = (list(asdict(run).values()) for run in runs)
    print_table(model, (*columns, "With mapped files, MB", "results/, MB"), rows)


def measure(
    config: dict[str, Any], folder: Path, limit: int, cores: str, *targets: str
) -> Measured:
    """Runs Snakemake in a new folder, and samples the memory of all that it starts."""
    folder.mkdir()
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"device": "cpu"}))
    command = [sys.executable, "-m", "snakemake", *targets, "--snakefile", str(ROOT / "Snakefile")]
    command += ["--quiet", "all", "--cores", cores]
    command += ["--resources", f"mem_mb={limit}"] if limit else []
    start, peak = time.perf_counter(), np.zeros(2, dtype=int)
    with subprocess.Popen(command, cwd=folder) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                members = [run.pid, *(own.pid for own in psutil.Process(run.pid).children(True))]
                peak = np.maximum(peak, sum(map(memory_kb, members)))
            time.sleep(0.1)
    seconds, results = time.perf_counter() - start, folder / "results"
    if run.returncode or not (targets or (results / "report.html").exists()):
        raise SystemExit("The run failed.")
    used = {log: read_usage(log) for log in (results / "_logs").rglob("*.log")}
    for log, own in used.items():
        if own.cpu_s > 3:
            print(f"{log.relative_to(results)}: {json.dumps(asdict(own))}")
    of_model = [own for log, own in used.items() if log.stem in ("extract", "baseline", "sweep")]
    return Measured(
        limit,
        seconds,
        sum(own.cpu_s for own in used.values()),
        sum(own.mathematics_s * own.threads for own in of_model),
        anonymous_mb=int(peak[0]) // 1024,
        resident_mb=int(peak[1]) // 1024,
        results_mb=sum(path.stat().st_size for path in results.rglob("*")) / 2**20,
    )


def memory_kb(pid: int) -> np.ndarray:
    """A process's anonymous memory, and all that it has resident."""
    with suppress(OSError, KeyError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        status = dict(line.split()[:2] for line in lines if line.endswith("kB"))
        return np.array([int(status["RssAnon:"]), int(status["VmRSS:"])])
    return np.zeros(2, dtype=int)


def hook_loop_error(model: str, folders: list[Path]) -> float:
    """The largest difference in either answer's log-probability, in any cell of a few pairs."""
    sys.path.append(str(ROOT / "tests"))
    hooks = importlib.import_module("hook_loop")  # It shares no code with the pipeline.
    loop, errors = hooks.HookLoop(model, causal=True), []
    stimuli = pd.read_csv(folders[0] / "number/stimuli.tsv", sep="\t", dtype=str)
    columns = [*stimuli.loc[:, "ART1":"_end"]]
    paths = [next(folder.glob("number/*/items.tsv.gz")) for folder in folders]
    items = pd.concat(pd.read_csv(path, sep="\t", dtype={"stimulus": str}) for path in paths)
    items = items[items["method"].isin(["none", "interchange"])].fillna({"region": "", "layer": -1})
    cells = sorted({*zip(items["layer"], items["region"], strict=True)})
    edits = [[(int(layer), region, hooks.interchange)] for layer, region in cells[1:]]
    for pair in items["stimulus"].unique()[:CHECKED_PAIRS]:
        twins = stimuli[stimuli["pair"] == pair]
        own, twin = twins[columns].to_dict("records")
        logs = [loop.log_probabilities(own, twin, "VERB", [s["VERB"]], edits) for s in (own, twin)]
        expected = dict(zip(cells, np.transpose(logs), strict=True))
        rows = items[(items["stimulus"] == pair) & (items["label"] == twins["label"].iloc[0])]
        for row in rows.to_dict("records"):
            found = np.log([row["p_correct"], row["p_error"]])
            errors.append(np.abs(found - expected[row["layer"], row["region"]]).max())
    assert len(errors) == CHECKED_PAIRS * len(cells) * len(folders)
    return float(np.max(errors))


def save_random_llama(folder: Path) -> None:
    """Writes a shard a block in bfloat16, cut from one pool of noise, and GPT-2's tokenizer."""
    import torch
    import transformers
    from safetensors.torch import save_file

    if shutil.disk_usage(folder.parent).free < 17e9:
        raise SystemExit(f"{folder.parent} has no room for 16 GB.")
    config = transformers.LlamaConfig(**LLAMA_3_8B, dtype="bfloat16")
    config.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(folder)
    with torch.device("meta"):
        blanks = transformers.LlamaForCausalLM(config).state_dict()
    torch.manual_seed(0)
    pool = (0.02 * torch.randn(2**24 + 1)).bfloat16().repeat(34)
    files = {n: f"{n.split('.')[2] if 'layers' in n else n}.safetensors" for n in blanks}
    for file in dict.fromkeys(files.values()):
        tensors, start = {}, int(torch.randint(2**24, ()))
        for name in (name for name in files if files[name] == file):
            blank = blanks[name]
            own = pool[start : (start := start + blank.numel())].view(blank.shape)
            tensors[name] = own if own.ndim == 2 else 1 + own
        save_file(tensors, folder / file, {"format": "pt"})
        with (folder / file).open("rb") as written:  # The run must read it from the disk.
            os.fsync(written)
            os.posix_fadvise(written.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    index = {"metadata": {}, "weight_map": files}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    main()
