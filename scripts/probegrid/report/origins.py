"""What a run was made from, and whom to cite for it."""

import json
from dataclasses import asdict, dataclass
from pathlib import PurePath

from pydantic import BaseModel

from probegrid.config.schema import Study
from probegrid.models.card import Checkpoint

_SETTINGS = ("kind", "template", "corpus", "target", "answers", "size", "split_by", "folds", "seed")
_BETTING = "Waudby-Smith and Ramdas 2024, for the bounds behind the verdicts."
_DUBEY = (
    "Dubey, Qin and Meghwal, “Layer by Layer: Examining BERT's Syntactic and Semantic "
    "Representation”, after Jawahar, Sagot and Seddah 2019, for the corpus studies."
)
_HANNA = (
    "Hanna, Zamparelli and Mareček 2023, “The Functional Relevance of Probed Information: "
    "A Case Study”, EACL, for probing and intervening on minimal pairs."
)
_PLL = "Salazar et al. 2020, for pseudo-log-likelihood."
_SWAPS = "Arora, Jurafsky and Potts 2024 (CausalGym), for direction swaps."
_WANG = "Wang et al. 2023, “Interpretability in the Wild”, for paths and circuits."
_LINZEN = "Linzen, Dupoux and Goldberg 2016, for the agreement sentences."
# By a study's kind, source, corpus, metric, intervention or scoring.
_PAPERS = {
    "pairs": [_HANNA, _BETTING],
    **{kind: [_DUBEY] for kind in ("phrases", "tagging", "sentences", "attractors")},
    "pll": [_PLL],
    "pll_word_l2r": [_PLL, "Kauf and Ivanova 2023, for masking the rest of a word."],
    "v_information": ["Xu et al. 2020, for V-information."],
    "codelength": ["Voita and Titov 2020, for the online codelength."],
    "selectivity": ["Hewitt and Liang 2019, for control tasks and selectivity."],
    "interchange": ["Geiger et al. 2021, for interchange interventions."],
    **{method: [_SWAPS] for method in ("swap_probe", "swap_mean", "swap_random")},
    "swap_das": [_SWAPS, "Geiger et al. 2024, for distributed alignment search."],
    "leace": ["Belrose et al. 2023, for LEACE."],
    **{method: [_WANG] for method in ("path", "sufficiency")},
    "attribution": ["Syed, Rager and Conmy 2023, for attribution patching."],
    "cut_attention": ["Lasri et al. 2022 and Geva et al. 2023, for cutting attention."],
    "logit_lens": ["nostalgebraist 2020, for the logit lens."],
    "blimp": ["Warstadt et al. 2020, for BLiMP."],
    "syntaxgym": ["Hu et al. 2020 and Gauthier et al. 2020, for SyntaxGym."],
    "conll2000": ["Tjong Kim Sang and Buchholz 2000, for the CoNLL-2000 chunks."],
    "ud_english_ewt": ["Universal Dependencies 2.16 and the annotators of English EWT."],
    "senteval": ["Conneau et al. 2018, for the SentEval probing tasks."],
    "xprobe": ["Ravishankar, Øvrelid and Velldal 2019, for X-PROBE."],
    "linzen_full": [_LINZEN],
    "linzen": [_LINZEN, "Gulordava et al. 2018, for their subset of those sentences."],
}


@dataclass(frozen=True)
class NamedCheckpoint(Checkpoint):
    """A checkpoint, with the name that its results go by."""

    name: str = ""


@dataclass(frozen=True)
class Arithmetic:
    """The settings outside a study that change its numbers."""

    precision: str
    tolerance: float | None
    cache_dtype: str
    stop: str | None = None


class Provenance(BaseModel, defer_build=True, frozen=True):
    """The content of `provenance.json`. docs/reruns.md explains each field."""

    study: Study
    model: NamedCheckpoint
    settings: Arithmetic
    inputs: dict[str, str]
    stand_in: str
    engine: str = ""
    packages: dict[str, str] = {}
    key: str = ""
    devices: list[str] = []


def papers(study: Study, *more: str) -> list[str]:
    """The papers behind a study's kind, source and methods, and behind `more` methods."""
    source = "blimp" if study.blimp else study.corpus.split("/")[0]
    topics = [study.kind, source, *study.metrics, *study.interventions, *more]
    return list(dict.fromkeys(paper for topic in topics for paper in _PAPERS.get(topic, [])))


def origins(made: Provenance) -> list[tuple[str, str]]:
    """The report's lines on what a run was made from, each with its heading.

    Files go by their names alone, since the page is meant to be sent to others.
    """
    model, study = made.model, made.study
    source = PurePath(model.source).name if model.local else model.source
    keys = {*_SETTINGS, *study.probes, "start_token", "task", "conditions"}
    keys |= {"spacing"} if study.spacing != "natural" else set()
    keys |= {"smallest_effect"} if "interchange" in study.interventions else set()
    named = study.model_copy(update={"template": PurePath(study.template).name})
    settings = [
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in (named.model_dump(include=keys) | asdict(made.settings)).items()
        if value not in (None, {})
    ]
    files = [f"{PurePath(path).name} ({own[:12]})" for path, own in made.inputs.items()]
    return [
        ("Model", f"{source}, revision {model.revision}, on the {made.engine} engine"),
        *([("Devices", "; ".join(made.devices))] if made.devices else []),
        ("Settings", "; ".join(settings)),
        ("Inputs, and their hashes", ", ".join(files)),
        ("Packages", ", ".join(f"{name} {own}" for name, own in made.packages.items())),
    ]
