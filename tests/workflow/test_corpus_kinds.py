"""The four corpus kinds through the real graph, on a tiny model whose words give the labels."""

import contextlib
import random

from in_process import planned
from probegrid import api
from probegrid.workflow.folder import findings
from tiny_models import save_tiny_model

NOUNS, VERBS = ["cat", "dog", "owl", "fox", "hen"], ["see", "like", "find", "hear"]
TAGS = [("DET", "B-NP"), ("NOUN", "I-NP"), ("VERB", "B-VP"), ("DET", "B-NP"), ("NOUN", "I-NP")]


def write_corpora(folder):
    rows = [
        ["the", noun + "s" * plural, verb + "s" * (1 - plural), "the", other]
        for noun in NOUNS
        for verb in VERBS
        for other in NOUNS
        for plural in (0, 1)
    ]
    random.Random(0).shuffle(rows)
    files = dict.fromkeys(["a.conllu", "chunks.txt", "a.text", "a.gold"], "")
    files["a.csv"] = "sentence,label\n"
    for words in rows:
        for place, (word, (tag, chunk)) in enumerate(zip(words, TAGS, strict=True), 1):
            files["a.conllu"] += f"{place}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n"
            files["chunks.txt"] += f"{word} X {chunk}\n"
        files["a.conllu"] += "\n"
        files["chunks.txt"] += "\n"
        files["a.csv"] += f"{' '.join(words)},{words[4]}\n"
        wrong = words[2].removesuffix("s") if words[2] not in VERBS else words[2] + "s"
        files["a.text"] += " ".join(words) + "\n"
        files["a.gold"] += f"2\t{words[2]}\t{wrong}\t0\n"
    for name, text in files.items():
        (folder / name).write_text(text)
    save_tiny_model(folder / "tiny", words=[word for words in rows for word in words])


def test_each_kind_goes_from_its_files_to_its_figures(fresh):
    write_corpora(fresh.work)
    linear = {"probes": ["linear"], "layers": [0]}
    metrics = {"metrics": ["accuracy", "codelength"], "codelength": {"shuffles": 1}}
    studies = {
        "phrases": {"table": "chunks.txt", "layers": [0], "size": {"test": 70}},
        "tagging": {"table": "a.conllu", **linear},
        "sentences": {"table": "a.csv", "pooling": "last", **linear, **metrics},
        "attractors": {"table": "a.text", "layers": [1], "shuffle_labels": True},
    }
    fresh.config = {
        "models": ["./tiny"],
        "studies": [{"name": kind, "kind": kind, **own} for kind, own in studies.items()],
        "figures": {"dpi": 40},
    }
    fresh.run(cores=2)

    scores = api.load_scores(fresh.results)
    scores = scores[scores["subset"] == "all"].set_index(["study", "metric"])
    assert scores.loc["phrases", "nmi"]["value"] > 0.2
    assert scores.loc["tagging", "accuracy"]["value"] == 1
    assert scores.loc["tagging", "control_accuracy"]["value"] > 0.9
    assert scores.loc["sentences", "accuracy"]["value"] == 1
    assert scores.loc["sentences", "codelength"]["value"] < 150
    shuffled = scores.loc["attractors", "accuracy"]
    assert shuffled["low"] <= 0.5 <= shuffled["high"]
    with contextlib.chdir(fresh.work):
        headings = [line for line in findings(planned(fresh.config)) if ", on tiny:" in line]
    assert ["shuffled" in line.lower() for line in headings] == [False, False, False, True]
    drawn = {f"{p.parents[2].name}/{p.stem}" for p in fresh.results.glob("*/tiny/figures/*.pdf")}
    assert drawn == {
        "phrases/nmi", "phrases/tsne", "tagging/probe_accuracy", "tagging/selectivity",
        "sentences/probe_accuracy", "sentences/codelength", "attractors/probe_accuracy",
        "attractors/probe_subsets",
    }  # fmt: skip
