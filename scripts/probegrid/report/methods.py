"""A study's methods paragraph, from its settings and from what its tables show to have run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress
from pathlib import PurePath

from probegrid import __version__
from probegrid.config.description import Sentence
from probegrid.config.schema import Study
from probegrid.report.findings import Subject, layer_runs
from probegrid.report.origins import Provenance
from probegrid.scores.tidy import Score
from probegrid.sites import BY_UNIT, COMPONENTS
from probegrid.stimuli.groups import BY_PAIR
from probegrid.text import listing
from probegrid.tokens.items import Items
from probegrid.tokens.trials import MASK
from probegrid.verdicts.claims import Claim
from probegrid.verdicts.verdict import BETTING, BOOTSTRAP, CHANCE_MARGIN, NOT_TESTED, Verdict

_CORPORA = {
    "blimp": ("BLiMP", ["warstadt2020"]),
    "syntaxgym": ("SyntaxGym", ["hu2020", "gauthier2020"]),
    "conll2000": ("the CoNLL-2000 chunks", ["tjongkimsang2000"]),
    "ud_english_ewt": ("the English Web Treebank of Universal Dependencies", ["silveira2014"]),
    "senteval": ("the SentEval task {}", ["conneau2018"]),
    "xprobe": ("the X-PROBE task {}", ["ravishankar2019"]),
    "linzen_full": ("a corpus of agreement sentences", ["linzen2016"]),
    "linzen": ("a subset of a corpus of agreement sentences", ["linzen2016", "gulordava2018"]),
}
_MOST_FILES = 8
# By a scoring or a metric in the tables. `s` is the study.
_DEFINITIONS: dict[str, Sentence] = {
    "causal": ("A causal model's score is the sum of its tokens' log-probabilities", []),
    "pll": ("A masked model's score is its pseudo-log-likelihood", ["salazar2020"]),
    "pll_word_l2r": (
        "A masked model's score is its pseudo-log-likelihood, with the rest of a word masked too; "
        "in a script without spaces each token is a word",
        ["salazar2020", "kauf2023"],
    ),
    "v_information": (
        "V-information is the test cross-entropy of the label frequencies less the probe's",
        ["xu2020"],
    ),
    "codelength": (
        "Codelength is the online code's, averaged over {s.codelength.shuffles} orders",
        ["voita2020"],
    ),
    "selectivity": ("Selectivity is accuracy less that on a control task", ["hewitt2019"]),
    "error_share": (
        "The error share is the mean of P(wrong) / (P(wrong) + P(right)) at {s.target}",
        [],
    ),
    "log_likelihood_gain": (
        "Each word's time was regressed on length, frequency and their product, for that word and "
        "the three before it; the gain is what their surprisals add to the Gaussian log-likelihood "
        "of held-out words, in ten folds drawn ten times. Intervals count texts or, with fewer "
        "than 30, sentences",
        ["goodkind2018"],
    ),
    "restored": ("Effects are also given as a share of that of reading the twin's sentence", []),
}
_POOLED = {"first": "its first token's", "last": "its last word's", "mean": "its tokens' mean"}
_ANSWERS = {
    "pair": "The right and the wrong answer are the sentence's own target and its twin's",
    "listed": "The right and the wrong answers are each item's own, with probabilities summed",
    "surprisal": "The outcome is the surprisal of the sentence's own target, in bits",
    "english_verb_number": (
        "The right and the wrong answer are all present-tense verbs of either number in the "
        "model's vocabulary"
    ),
}


def model_phrase(made: Provenance, items: Items | None) -> tuple[str, str]:
    """The model's name, and words on its kind, its revision and how many items it was given."""
    model = made.model
    facts = ["causal" if model.causal else "masked"]
    if model.untrained_seed is not None:
        facts.append("with random weights")
    elif not model.local:
        facts.append(f"revision {model.revision[:7]}")
    if items:
        names = {"train": "training", "dev": "development", "test": "test"}
        counts = [
            f"{n:,} {name}" for split, name in names.items() if (n := items.split.count(split))
        ]
        facts.append(f"{listing(counts)} items")
    return model.name if model.local else model.source, "; ".join(facts)


def run_methods(
    made: Provenance,
    about: Subject,
    scores: Sequence[Score],
    verdicts: Sequence[Verdict],
    claims: Sequence[Claim],
    items: Items | None,
    start_token: str,
) -> dict[str, Sentence]:
    """A run's sentences by topic, in their order."""
    study = made.study
    ran = {s.method for s in scores} | {s.metric for s in scores}
    defined = {topic: (text.format(s=study), keys) for topic, (text, keys) in _DEFINITIONS.items()}
    found = {"stimuli": _stimuli(made, about), **dict(_design(study, scores))}
    if study.kind not in ("pairs", "behaviour", "reading"):
        found["design"] = "The design follows earlier studies by layer", ["jawahar2019", "dubey"]
    for name, description in about.methods.items():
        if name in ran or name not in study.probes:  # An experiment may have only its own files.
            found |= {sentence[0]: sentence for sentence in description.sentences}
    found |= {topic: sentence for topic, sentence in defined.items() if topic in ran}
    if study.paths or study.circuits or set(study.components) & set(BY_UNIT):
        found["heads"] = "Blocks and heads count from 0, so L0H1 is the second head of layer 1", []
    found |= dict(_reading(made, start_token, ran))
    if study.kind == "behaviour" and scores:
        found["accuracy"] = "An item is right if all of its suite's predictions hold", []
        left_out = "Items whose compared sentences are the same tokens, or whose compared regions"
        found["unscored"] = f"{left_out} have no tokens of their own, were left out", []
    if "none" in ran:
        listed = "The right and the wrong answer are the words listed for either label"
        found["answers"] = _ANSWERS.get(str(study.answers), listed), []
    found |= dict(_units(study, items, ran) if items else ())
    return found | dict(_statistics(made, verdicts, bool(claims)))


def smallest_effect(study: Study) -> str:
    """The least change that counts as use, in words."""
    if study.answers == "surprisal":
        return f"{study.smallest_effect:g} bits"
    return f"{study.smallest_effect:g} of the effect of reading the twin's whole sentence"


def paragraph(
    models: Sequence[tuple[str, str]], runs: Sequence[Mapping[str, Sentence]]
) -> list[Sentence]:
    """One study's sentences, from its models' phrases and each run's `run_methods`."""
    alike: dict[str, list[str]] = {}
    for name, facts in models:
        alike.setdefault(facts, []).append(name)
    ran = [
        f"{listing(names)} ({'each ' * (len(names) > 1)}{facts})" for facts, names in alike.items()
    ]
    sentences: list[Sentence] = [(f"We ran {listing(ran)} with probegrid {__version__}", [])]
    topics: list[str] = []
    for run in runs:  # A topic that only a later run has goes where that run has it.
        for before, topic in zip(["", *run], run, strict=False):
            if topic not in topics:
                topics.insert(topics.index(before) + 1 if before else 0, topic)
    for topic in topics:
        for text, keys in dict(run[topic] for run in runs if topic in run).items():
            if topic == "stop":
                stopped = [text in run.get(topic, ()) for run in runs]
                names = listing([name for name, _ in compress(models, stopped)])
                text = f"In {'each sweep' if all(stopped) else names}, {text}"
            sentences.append((text, keys))
    return sentences


def _stimuli(made: Provenance, about: Subject) -> Sentence:
    study, files = made.study, [PurePath(path).name for path in made.inputs]
    corpus, _, task = ("blimp" if study.blimp else study.corpus).partition("/")
    source, keys = _CORPORA.get(corpus, (listing(files or [""]), []))
    if corpus:
        source = source.format(task)
    elif study.template:
        source = f"the template {PurePath(study.template).name}"
    elif len(files) > _MOST_FILES:
        source = f"{len(files):,} files"
    if study.kind == "behaviour":
        return f"The test suites come from {source}", keys
    if study.kind == "reading":
        return f"The texts come from {source}", keys
    if study.has_prompts:
        return f"The stimuli are prompts and their twins, from {source}", keys
    if study.kind == "pairs":
        facts = f"are minimal pairs for {about.labels}, with the target {study.target}"
        return f"The stimuli {facts}, from {source}", keys
    return f"The stimuli are labelled for {about.labels}, and come from {source}", keys


def _design(study: Study, scores: Sequence[Score]) -> Iterator[tuple[str, Sentence]]:
    # A method with no regions has its rows at the target, which is otherwise only probed.
    cells = (s for s in scores if s.region != study.target or s.method in study.probes)
    named = dict.fromkeys(s.region for s in cells if s.layer is not None and s.region)
    regions = [region for region in named if region != MASK and region not in study.groups]
    groups = [
        f"{name} ({'every token' if members == 'all' else ', '.join(members)})"
        for name, members in study.groups.items()
        if name in named
    ]
    layers = layer_runs(study.layers) if study.layers else "every layer"
    parts = listing([COMPONENTS[name].title for name in study.components])
    facts = {
        "lens": study.kind == "reading"
        and study.layers
        and "A layer's surprisal is the logit lens's",
        "frequency": study.kind == "reading"
        and scores
        and not (study.columns and study.columns.frequency)
        and f"Where the table has no frequencies, they are wordfreq's for {study.language}",
        "cells": study.kind != "reading"
        and named
        and f"We studied the {parts} in {layers}, "
        "where layer 0 is the embeddings; a cell is one region in one layer",
        "regions": study.target
        and regions
        and f"The {'regions are' if regions[1:] else 'region is'} {listing(regions)}",
        "mask": MASK in named and f"In a masked model, the region {MASK} is the masked target",
        "groups": groups and f"A group's regions are edited together: {listing(groups)}",
        "window": study.window > 1 and f"An edit covers the {study.window} layers up to its own",
        "pooling": study.pooling and f"A sentence's state is {_POOLED[study.pooling]}",
        "chat": study.chat
        and "Sentences were put in the model's chat template"
        + f", after {len(study.chat.examples)} examples as turns" * bool(study.chat.examples),
        "folds": study.folds
        and f"The pairs were dealt into {study.folds} folds, each scored by what the others fitted",
        "split_by": study.split_by not in (None, BY_PAIR)
        and f"No value of {study.split_by} is in two splits, and intervals count its groups",
        "shuffled": study.shuffle_labels and "As a control, the probes' labels were shuffled",
    }
    return ((topic, (str(text), [])) for topic, text in facts.items() if text)


def _reading(
    made: Provenance, start_token: str, ran: Collection[str]
) -> Iterator[tuple[str, Sentence]]:
    """How a causal model's sentences begin, and its words end."""
    study, cited = made.study, ["pimentel2024", "oh2024"]
    if not made.model.causal:
        return
    start = f"follow the start token {start_token}" if start_token else "have no start token added"
    yield "start", (f"A causal model's sentences {start}", [])
    ends = "the probability that the word ends there"
    if study.kind == "reading":
        yield "windows", ("A text longer than the model's window was read in overlapping ones", [])
        if study.word_boundary:
            yield "boundary", (f"A word's surprisal includes {ends}", cited)
    elif study.word_boundary and study.kind == "behaviour":
        yield "boundary", (f"A causal model's region includes, at its last word, {ends}", cited)
    elif study.word_boundary and "error_share" in ran:
        yield "boundary", (f"Where one answer's tokens begin another's, both include {ends}", cited)


def _units(study: Study, items: Items, ran: Collection[str]) -> Iterator[tuple[str, Sentence]]:
    if (cue := items.cue) and any(probe in ran for probe in study.probes):
        text = f"No word in {cue.region} on which a probe was tested was seen in its training"
        if cue.seen:
            share = f"{cue.seen / cue.words:.0%}"
            text = f"The probes had been trained on {share} of the test words in {cue.region}"
        if items.probe_unit != items.effect_unit:
            text += ", and a probe's intervals count the groups of pairs that share such a word"
        yield "cue", (text, [])
    if "none" in ran:
        yield "units", ("Pairs in which the model reads the same two inputs count as one", [])


def _statistics(
    made: Provenance, verdicts: Sequence[Verdict], claims: bool
) -> Iterator[tuple[str, Sentence]]:
    study, settings, bases = made.study, made.settings, {v.basis for v in verdicts}
    if any(v.probe for v in verdicts):
        text = (
            "A cell encodes the label if a probe's balanced accuracy is shown to exceed chance, "
            f"and does not if it is shown to be below chance + {CHANCE_MARGIN}"
        )
        yield "encoded", (text, [])
    if any(v.used != NOT_TESTED for v in verdicts):
        text = (
            f"A cell is used if the effect of interchange is shown to exceed "
            f"{smallest_effect(study)} in size, and unused if it is shown to be smaller"
        )
        yield "used", (text, [])
    if BOOTSTRAP in bases:
        text = "These verdicts rest on a simultaneous bootstrap band, which aims at 95% coverage"
        yield BOOTSTRAP, (text, [])
    if BETTING in bases:
        which = "Verdicts on few pairs" if BOOTSTRAP in bases else "These verdicts"
        text = f"{which} rest on betting bounds, which hold for all cells at once at 95%"
        yield BETTING, (text, ["waudbysmith2024"])
    if study.interventions and made.model.untrained_seed is None:
        stops = ["its verdict was decided"] * (settings.stop == "decided")
        stops += [f"its interval was within ±{settings.tolerance}"] * bool(settings.tolerance)
        if stops:
            text = (
                f"a cell's pairs were scored until {' or '.join(stops)}, and its intervals hold "
                "wherever it stopped"
            )
            yield "stop", (text, [])
    text = (
        f"{'Other intervals' if bases - {''} else 'Intervals'} are 95% intervals of the Bayesian "
        "bootstrap with one unseen unit at the far end of the range, which for a share of items "
        "are close to Clopper and Pearson's"
    )
    yield "intervals", (text, ["learnedmiller2019"])
    if claims:
        text = "What is said to be shown is corrected by Bonferroni's rule, for each model"
        yield "claims", (text, [])
    yield "seed", (f"The precision was {settings.precision}, and the seed {study.seed}", [])
