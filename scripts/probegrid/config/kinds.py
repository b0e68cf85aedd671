"""Every kind of study that a config can name.

Code is named as `module:function` and imported only by the job that runs it. A job's key covers
that code, so a new entry here makes nothing else stale.
"""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """A kind of study. `probes`, `metrics` and `interventions` are its defaults."""

    readers: Mapping[str, str]  # The builder of its stimuli, by the config key that gives them.
    tokens: str
    keys: tuple[str, ...]  # Its config keys that some other kind lacks.
    probes: tuple[str, ...]
    metrics: tuple[str, ...]
    other_metrics: tuple[str, ...] = ()
    interventions: tuple[str, ...] = ()
    region: str = ""  # Pairs name their own.
    layouts: tuple[str, ...] = ()  # The roles of a row in `columns`. Those with a `?` are optional.

    @property
    def supervised(self) -> bool:
        """Whether its probes are fitted to labels."""
        return "nmi" not in self.metrics

    @property
    def behavioural(self) -> bool:
        """Whether it only scores sentences, and never looks inside the model."""
        return not self.probes

    @property
    def has_suites(self) -> bool:
        """Whether it scores items in conditions."""
        return "suites" in self.readers

    @property
    def has_texts(self) -> bool:
        """Whether it scores running texts."""
        return "texts" in self.readers


_CORPUS = ("corpus", "files", "table")
_PROBING = ("linear", "mlp", "codelength", "shuffle_labels")
INSIDE = ("components", "groups", "window", "circuits", "paths", "discover", "patch_top")
_PAIRING = (
    "target",
    "answers",
    "both_directions",
    "unequal",
    "folds",
    "interventions",
    "smallest_effect",
    "bounds",
    *INSIDE,
    "steer",
    "transfer",
    "restored",
    "label",
)
_ROLES = ("columns", "header")
_OF_SUITES = (*_ROLES, "first", "good_label", "token_ids", "first_word")
SUITE_KEYS = ("task", "conditions", *_OF_SUITES)
_SENTENCES = (
    "good bad item?",
    "sentence bad item?",
    "sentence label item?",
    "sentence item?",
    "sentence item condition critical?",
    "regions item condition sentence?",
)
_INFORMATION = ("v_information", "codelength")

KINDS = {
    "pairs": Kind(
        readers={
            "template": "probegrid.stimuli.generator:build",
            "table": "probegrid.stimuli.table:build",
            "blimp": "probegrid.stimuli.blimp:build",
            "treebank": "probegrid.stimuli.treebank:build",
            "suite": "probegrid.stimuli.suites.twins:build",
        },
        tokens="probegrid.tokens.pairs:tokenise",
        layouts=(*_SENTENCES, "prompt twin right wrong item?"),
        keys=("spacing", "word_boundary", "chat", "where", *_PROBING, *_PAIRING, *SUITE_KEYS),
        probes=("linear",),
        metrics=("accuracy", *_INFORMATION),
        interventions=("interchange", "reflection"),
    ),
    "phrases": Kind(
        readers=dict.fromkeys(_CORPUS, "probegrid.stimuli.phrases:build"),
        tokens="probegrid.tokens.marks:spans",
        keys=("kmeans",),
        probes=("kmeans",),
        metrics=("nmi",),
        region="span",
    ),
    "tagging": Kind(
        readers=dict.fromkeys(_CORPUS, "probegrid.stimuli.tagging:build"),
        tokens="probegrid.tokens.marks:words",
        keys=(*_PROBING, "label"),
        probes=("linear", "mlp"),
        metrics=("accuracy", "selectivity"),
        other_metrics=_INFORMATION,
        region="word",
    ),
    "sentences": Kind(
        readers=dict.fromkeys(_CORPUS, "probegrid.stimuli.sentences:build"),
        tokens="probegrid.tokens.marks:sentences",
        keys=(*_PROBING, *_ROLES, "where", "pooling", "spacing"),
        layouts=("sentence? label? split?",),
        probes=("mlp",),
        metrics=("accuracy",),
        other_metrics=_INFORMATION,
        region="sentence",
    ),
    "attractors": Kind(
        readers=dict.fromkeys(_CORPUS, "probegrid.stimuli.attractors:build"),
        tokens="probegrid.tokens.marks:masked_words",
        keys=(*_PROBING, "balance"),
        probes=("mlp",),
        metrics=("accuracy",),
        other_metrics=_INFORMATION,
        region="word",
    ),
    "behaviour": Kind(
        readers=dict.fromkeys(("suites", "corpus"), "probegrid.behaviour.stimuli:build"),
        tokens="",
        keys=("spacing", "word_boundary", "chat", "where", "predictions", "scoring", *_OF_SUITES),
        layouts=(
            *_SENTENCES,
            "context good bad item?",
            "context sentence label item?",
            "sentence critical item?",
            "prompt right wrong twin? item?",
        ),
        probes=(),
        metrics=(),
        region="sentence",
    ),
    "reading": Kind(
        readers={
            "table": "probegrid.stimuli.texts:from_table",
            "texts": "probegrid.stimuli.texts:from_lines",
        },
        tokens="",
        keys=(*_ROLES, "where", "spacing", "word_boundary", "scoring", "language"),
        layouts=("word text? position? time? frequency?",),
        probes=(),
        metrics=(),
        region="word",
    ),
}
