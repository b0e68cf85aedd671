"""What is behind 0.3.0's studies.tar.xz: a search, directions, a shared beginning and words."""

from pathlib import Path

from release import tiny_runs, tiny_studies

ARCHIVE = Path(__file__).parents[1] / "stored/0.3.0/studies.tar.xz"
SHARED_WORDS = 40

_SUBJECT = {
    "kind": "pairs", "table": "pairs.tsv", "target": "VERB", "size": {"train": 10, "test": 6},
    "regions": ["SUBJ"], "layers": [1], "metrics": ["accuracy"],
}  # fmt: skip
CONFIG = {
    "models": ["./gpt2"],
    "studies": [
        _SUBJECT | {
            "name": "found", "interventions": ["swap_mean"], "steer": {"generate": 2},
            "discover": [{"over": "edges", "exact": 2}, {"over": "neurons", "exact": 2}],
        },
        {
            "name": "long", "kind": "pairs", "suite": "prompts.csv", "layers": [1],
            "columns": {"prompt": "clean", "twin": "other", "right": "right", "wrong": "wrong"},
        },
        {"name": "read", "kind": "reading", "texts": "texts.txt"},
    ],
    "device": "cpu",
    "figures": {"dpi": 30},
}  # fmt: skip


def lay_out(folder):
    """Writes the models and the stimuli into `folder`."""
    tiny_studies.lay_out(folder)
    nouns, verb = tiny_runs.NOUNS[:4], tiny_runs.VERBS[0]
    shared = " ".join((tiny_runs.NOUNS * SHARED_WORDS)[:SHARED_WORDS])
    rows = [f"{shared} {noun},{shared} {noun}s,{verb}s,{verb}" for noun in nouns]
    (folder / "prompts.csv").write_text("\n".join(["clean,other,right,wrong", *rows]) + "\n")
    (folder / "texts.txt").write_text("".join(f"The {noun} {verb}s\n" for noun in nouns))
