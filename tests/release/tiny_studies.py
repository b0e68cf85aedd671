"""The models, stimuli and config behind 0.2.0's studies.tar.xz: what 0.1.0 could not store."""

from pathlib import Path

from release import tiny_runs
from tiny_models import save_tiny_model

ARCHIVE = Path(__file__).parents[1] / "stored/0.2.0/studies.tar.xz"
STEPS = (10, 20)

_SUBJECT = {
    "kind": "pairs", "table": "pairs.tsv", "target": "VERB", "size": {"train": 10, "test": 6},
    "regions": ["SUBJ"], "layers": [1], "metrics": ["accuracy", "v_information"],
}  # fmt: skip
CONFIG = {
    "models": ["./bert", {"name": "gpt2", "checkpoints": "run/checkpoint-*"}],
    "studies": [
        _SUBJECT | {
            "name": "heads", "models": ["bert"], "folds": 2, "components": ["mlp", "head"],
            "interventions": ["interchange", "attribution"],
            "paths": [{"name": "direct", "to": "output"}],
            "circuits": [{"name": "two", "heads": ["L0H1", "L1H2"]}],
        },
        _SUBJECT | {"name": "training", "models": ["gpt2"], "interventions": ["interchange"]},
        {
            "name": "suite", "kind": "behaviour", "suites": "design.csv",
            "predictions": ["(VERB;%mismatch%) > (VERB;%match%)"],
        },
    ],
    "device": "cpu",
    "figures": {"dpi": 30},
}  # fmt: skip


def lay_out(folder):
    """Writes the models and the stimuli into `folder`."""
    tiny_runs.lay_out(folder)
    for step in STEPS:
        save_tiny_model(folder / f"run/checkpoint-{step}", "gpt2", seed=step, words=tiny_runs.WORDS)
    lines = ["item,condition,ART,SUBJ,VERB,END"]
    for item, noun in enumerate(tiny_runs.NOUNS):
        verb = tiny_runs.VERBS[item % 3]
        lines += [f"{item},match,The,{noun},{verb}s,it.", f"{item},mismatch,The,{noun},{verb},it."]
    (folder / "design.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
