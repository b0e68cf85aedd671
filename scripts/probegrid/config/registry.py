"""Every kind of study, probe and intervention that a config can name.

Code is named as `module:function` and imported only by the job that runs it. A job's
fingerprint covers that code, so a new entry here makes nothing else stale.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    """`reading` and `tokenising` are the config keys that those two stages depend on."""

    stimuli: str
    tokens: str
    sources: tuple[str, ...]
    probes: tuple[str, ...]
    metrics: tuple[str, ...]
    other_metrics: tuple[str, ...] = ()
    region: str = ""  # Pairs name their own.
    reading: tuple[str, ...] = ()
    tokenising: tuple[str, ...] = ()
    interventions: tuple[str, ...] = ()

    @property
    def supervised(self) -> bool:
        return "nmi" not in self.metrics


@dataclass(frozen=True)
class Intervention:
    """`answers` replaces the study's, and `control` names a method that is run beside this one."""

    code: str
    uses_probe: bool = False
    trains: bool = False
    answers: str = ""
    control: str = ""


_CORPUS = ("corpus", "files", "table")
_INFORMATION = ("v_information", "codelength")

KINDS = {
    "pairs": Kind(
        stimuli="probegrid.stimuli.table:build",
        tokens="probegrid.tokens.pairs:tokenise",
        sources=("template", "table", "blimp", "treebank"),
        probes=("linear",),
        metrics=("accuracy", *_INFORMATION),
        reading=("target", "both_directions"),
        tokenising=("target", "both_directions", "unequal", "size", "seed"),
        interventions=("interchange", "reflection"),
    ),
    "phrases": Kind(
        stimuli="probegrid.stimuli.phrases:build",
        tokens="probegrid.tokens.marks:spans",
        sources=_CORPUS,
        probes=("kmeans",),
        metrics=("nmi",),
        region="span",
    ),
    "tagging": Kind(
        stimuli="probegrid.stimuli.tagging:build",
        tokens="probegrid.tokens.marks:words",
        sources=_CORPUS,
        probes=("linear", "mlp"),
        metrics=("accuracy", "selectivity"),
        other_metrics=_INFORMATION,
        region="word",
        reading=("label",),
    ),
    "sentences": Kind(
        stimuli="probegrid.stimuli.sentences:build",
        tokens="probegrid.tokens.marks:sentences",
        sources=_CORPUS,
        probes=("mlp",),
        metrics=("accuracy",),
        other_metrics=_INFORMATION,
        region="sentence",
        tokenising=("pooling",),
    ),
    "attractors": Kind(
        stimuli="probegrid.stimuli.attractors:build",
        tokens="probegrid.tokens.marks:masked_words",
        sources=_CORPUS,
        probes=("mlp",),
        metrics=("accuracy",),
        other_metrics=_INFORMATION,
        region="word",
        reading=("balance",),
    ),
}

# The builders of pairs that come from no table, by the study's key.
PAIR_SOURCES = {
    "template": "probegrid.stimuli.generator:build",
    "blimp": "probegrid.stimuli.blimp:build",
    "treebank": "probegrid.stimuli.treebank:build",
}

PROBES = {"linear": "probegrid.probes.linear:fit", "mlp": "probegrid.probes.mlp:fit"}

_PACKAGE = "probegrid.interventions"
INTERVENTIONS = {
    "interchange": Intervention(f"{_PACKAGE}.interchange:interchange"),
    "reflection": Intervention(f"{_PACKAGE}.reflection:reflection", uses_probe=True),
    "swap_probe": Intervention(f"{_PACKAGE}.directions:swap_probe", uses_probe=True),
    "swap_mean": Intervention(f"{_PACKAGE}.directions:swap_mean"),
    "swap_random": Intervention(f"{_PACKAGE}.directions:swap_random"),
    "swap_das": Intervention(
        f"{_PACKAGE}.directions:swap_das", trains=True, control="swap_das_control"
    ),
    "swap_das_control": Intervention(
        f"{_PACKAGE}.directions:swap_das", trains=True, answers="arbitrary"
    ),
    "leace": Intervention(f"{_PACKAGE}.leace:leace"),
}
