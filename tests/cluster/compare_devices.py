"""`make test-gpu`: a GPU's numbers beside the CPU's, and a sweep's speed beside a hook loop."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers

from in_process import Model, Study, table_of
from probegrid.devices import LEASE, find_gpus
from probegrid.discovery.edges import Edges
from probegrid.discovery.ranking import rank
from probegrid.engines.choice import Choice
from probegrid.engines.general import GeneralEngine
from probegrid.engines.gradients import log_odds
from probegrid.engines.treatments import Patch
from probegrid.errors import UserError
from probegrid.interventions.sweep import run_baseline, run_sweep
from probegrid.methods.interchange import interchange
from probegrid.models.memory import Memory
from probegrid.models.pretrained import map_model
from probegrid.models.spread import device_map, dispatch
from probegrid.sites import Site
from release import every_method, tiny_searches
from tiny_models import save_tiny_model

TOLERANCE, AFTER_TRAINING, IN_BFLOAT16 = 1e-3, 0.02, 0.1
NOUNS = ["boy", "girl", "cat", "dog", "king", "nurse", "pilot", "farmer"]
ADJECTIVES = ["tall", "old", "calm", "shy", "loud", "kind", "sad", "wise"]
ADVERBS = ["often", "never", "still", "also", "now", "rarely", "always", "again"]
COLUMNS = "ART ADJ SUBJ ADV VERB"
WORDS = ["This", "These", "is", "are", *NOUNS, *(f"{n}s" for n in NOUNS), *ADJECTIVES, *ADVERBS]
PAIRS = [
    (f"one: This|{adjective}|{noun}|{adverb}|is", f"many: These|{adjective}|{noun}s|{adverb}|are")
    for adverb, adjective, noun in product(ADVERBS, ADJECTIVES, NOUNS)
]
STUDIES = [
    {
        "name": "inside",
        "kind": "pairs",
        "table": "words.tsv",
        "target": "VERB",
        "regions": ["SUBJ"],
        "layers": [1],
        "components": ["residual", "head"],
        "metrics": ["v_information"],
        "interventions": ["interchange", "reflection", "leace", "mean", "attribution", "swap_das"],
    },
    {"name": "outside", "kind": "behaviour", "suites": "suite.tsv"},
]
# Between them they have every method and component.
OTHERS = [every_method.CONFIG, tiny_searches.CONFIG]
COLUMNS_OF_TABLES = {
    "surprisals.tsv.gz": "surprisal",
    "words.tsv.gz": "entropy",
    "units.tsv": "score",
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--pairs", type=int, help="in the timed sweep: 512, or 8 on the CPU")
    # The last has only the general engine.
    parser.add_argument("--families", nargs="+", default=["bert", "llama", "albert"])
    given = parser.parse_args(arguments)
    try:
        gpus = find_gpus(given.device)
    except UserError as error:
        sys.exit(f"Nothing was tested. {error}")
    print(f"torch {torch.__version__} on {', '.join(gpu.name for gpu in gpus) or 'the CPU alone'}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = list(whole_runs(folder, given.device, given.families))
        if len(gpus) > 1 or not gpus:
            found.append(("spread by accelerate", spread(folder, gpus), TOLERANCE))
        found += race(folder, given.device, given.pairs or (512 if gpus else 8))
        found += streamed(folder, given.device)
    for what, largest, allowed in found:
        print(f"{what:32} differs by {largest:.1e} at most, of {allowed} allowed")
    if failed := [what for what, largest, allowed in found if not largest <= allowed]:
        sys.exit(f"Failed: {', '.join(failed)}.")
    print("Passed." if gpus else "Passed, but no GPU was tested.")


def whole_runs(folder, device, families):
    """Yields each method's largest difference between a run on the device and one on the CPU."""
    models = [str(save_tiny_model(folder / f"a-{own}", own, words=WORDS)) for own in families]
    others = [{"models": own["models"]} | study for own in OTHERS for study in own["studies"]]
    config = {"models": models, "studies": STUDIES + others, "figures": {"dpi": 30}}
    rows = ["\t".join(["pair", "label", "split", *COLUMNS.split()])]
    for pair, twins in enumerate(PAIRS[:64]):
        for label, cells in (twin.split(": ") for twin in twins):
            split = "train" if pair < 48 else "test"
            rows.append("\t".join([str(pair), label, split, *cells.split("|")]))
    good = [one.partition(": ")[2].replace("|", " ") for one, _ in PAIRS[:16]]
    suite = ["good\tbad", *(f"{own}\t{own.removesuffix('is')}are" for own in good)]
    tables = []
    for place, own in enumerate([device, "cpu"]):
        (work := folder / f"run{place}").mkdir()
        tiny_searches.lay_out(work)
        (work / "words.tsv").write_text("\n".join(rows))
        (work / "suite.tsv").write_text("\n".join(suite))
        (work / "config.yaml").write_text(json.dumps(config | {"device": own}))
        run = [sys.executable, "-c", "from probegrid.cli.main import main; main()", "run"]
        if subprocess.run(run, cwd=work, env=os.environ | {"HF_HUB_OFFLINE": "1"}).returncode:
            sys.exit(f"Failed: the run on {own}.")
        tables.append(numbers(work / "results"))
    assert tables[0]["method"].equals(tables[1]["method"]), "The two runs have different rows."
    apart = (tables[0]["value"] - tables[1]["value"]).abs()
    apart[tables[0]["value"].isna() & tables[1]["value"].isna()] = 0
    for method, own in apart.groupby(tables[0]["method"]):
        yield method, own.max(skipna=False), AFTER_TRAINING if "das" in method else TOLERANCE


def numbers(results):
    """The scores, and the values of the tables that have one for each word or unit."""
    scores = pd.read_csv(results / "scores.tsv", sep="\t", low_memory=False)
    # A count of right answers jumps at a near tie.
    parts = [scores[~scores["metric"].isin(["accuracy", "train_accuracy", "error_rate"])]]
    for name, column in COLUMNS_OF_TABLES.items():
        paths = sorted(results.glob(f"[!_]*/**/{name}"))
        table = pd.concat(pd.read_csv(path, sep="\t") for path in paths)
        parts.append(pd.DataFrame({"method": name, "value": table[column]}))
    return pd.concat(parts, ignore_index=True)


def spread(folder, gpus):
    """The largest difference in log-probability between a model on two GPUs and on the CPU."""
    model = Model(save_tiny_model(folder / "spread", "llama", blocks=4, words=WORDS))
    study, mapped = Study(model, table_of(COLUMNS, *PAIRS[:8])), map_model(model.checkpoint)
    placed = device_map(mapped, "float32", {gpu.device: 100 for gpu in gpus[:2]}) if gpus else {}
    engine = GeneralEngine(dispatch(mapped, "float32", placed or {"": "cpu"}), causal=True)
    points = [Site.at(n, own) for n in range(1, 4) for own in ("residual", "mlp", "head", "value")]
    treatments = [(Patch(point._replace(region="SUBJ"), interchange),) for point in points]
    with torch.no_grad():
        found, expected = (
            own.treated(study.trials, study.key, treatments)[0].cpu()
            for own in (engine, model.checked.start(device="cpu"))
        )
    return float((found - expected).abs().max())


def streamed(folder, device):
    """Yields each engine's largest difference from the CPU's, if its weights seem not to fit."""
    model = Model(save_tiny_model(folder / "streamed", "llama", words=WORDS))
    study = Study(model, table_of(COLUMNS, *PAIRS[:8]))
    expected = by_sweep(study, model.checked.start(device="cpu"), folder)
    memory = Memory(replace(model.card.sizes, total=10**12), 8000)
    for name, own in {"tuned": model.checked, "general": Choice(model.checkpoint, True)}.items():
        found = by_sweep(study, own.start(device=device, memory=memory), folder)
        yield f"streamed, by the {name} engine", np.abs(found - expected).max(), TOLERANCE


def race(folder, device, pairs):
    """Prints the speeds on a random model of GPT-2's shape, and yields the largest differences."""
    source = save_tiny_model(folder / "large", "gpt2", words=WORDS)
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(transformers.GPT2Config()).save_pretrained(source)
    model = Model(source)
    study = Study(model, table_of(COLUMNS, *PAIRS[:pairs]))
    start = partial(model.checked.start, memory=Memory(model.card.sizes, sys.maxsize))

    def timed(name, run, *arguments):
        for _ in range(2):  # The first round loads the weights and the kernels.
            began = time.perf_counter()
            found = run(*arguments)
            seconds = time.perf_counter() - began
        print(f"{name:24} {pairs} pairs on {LEASE.placement}: {seconds:.2f} s")
        return found

    def search(engine, trials):
        return rank(Edges(engine, study.key), trials, np.arange(len(trials)), log_odds, 5).scores

    exact = timed("sweep", by_sweep, study, engine := start(device=device), folder)
    hooked = timed("hook loop", by_hooks, study, model.loop.model.to(engine.device))
    yield "sweep and hook loop", np.abs(exact - hooked).max(), TOLERANCE
    rounded = timed("sweep in bfloat16", by_sweep, study, start("bfloat16", device), folder)
    yield "bfloat16 and float32", np.abs(rounded - exact).max(), IN_BFLOAT16
    timed("search of edges", search, engine := start(device=device, gradients=True), study.trials)
    found = search(engine, study.trials[:4])
    expected = search(start(device="cpu", gradients=True), study.trials[:4])
    yield "scores of edges", np.abs(found - expected).max(), TOLERANCE


def by_sweep(study, engine, folder):
    """Log-probabilities [cell, pair, 2], by the jobs' own steps, with the caches on disk."""
    cells, before = [], None
    for layer, task in study.tasks(engine, folder):
        before = run_baseline(task).before if before is None else before
        treatments = {Site(r, layer): (Patch(Site(r, layer), interchange),) for r in study.regions}
        cells.extend(run_sweep(task, treatments, before).after)
    return np.stack(cells)


@torch.inference_mode()
def by_hooks(study, model):
    """The same from one pass of all pairs for each cell. Every word is one token."""
    sides = zip(*((trial.own, trial.twin) for trial in study.trials), strict=True)
    own, twin = ([[*side.before, *side.target] for side in each] for each in sides)
    own, twin = (torch.tensor(ids, device=model.device) for ids in (own, twin))
    answers = torch.stack([own[:, -1], twin[:, -1]], 1)
    inputs, twins, cells = [*model.transformer.h, model.transformer.ln_f], [], []
    hooks = [m.register_forward_pre_hook(lambda _, x: twins.append(x[0])) for m in inputs]
    model(twin[:, :-1])
    for hook in hooks:
        hook.remove()
    positions = [study.trials[0].own.positions(region) for region in study.regions]
    for (module, states), position in product(zip(inputs, twins, strict=True), positions):

        def patch(_, x, states=states, position=position):
            x[0][:, position] = states[:, position]

        with module.register_forward_pre_hook(patch):
            cells.append(model(own[:, :-1]).logits[:, -1].log_softmax(-1).gather(1, answers))
    return torch.stack(cells).cpu().numpy()


if __name__ == "__main__":
    main()
