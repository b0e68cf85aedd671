"""What a run was made from, and whom to cite for it."""

import json
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

_SETTINGS = ("kind", "template", "corpus", "target", "answers", "size", "split_by", "seed")
_BETTING = "Waudby-Smith and Ramdas 2024, for the bounds behind the verdicts."
_DUBEY = (
    "Dubey, Qin and Meghwal, “Layer by Layer: Examining BERT's Syntactic and Semantic "
    "Representation”, after Jawahar, Sagot and Seddah 2019, for the corpus studies."
)
_HANNA = (
    "Hanna, Zamparelli and Mareček 2023, “The Functional Relevance of Probed Information: "
    "A Case Study”, EACL, for probing and intervening on minimal pairs."
)
_SWAPS = "Arora, Jurafsky and Potts 2024 (CausalGym), for direction swaps."
_LINZEN = "Linzen, Dupoux and Goldberg 2016, for the agreement sentences."
# By a study's kind, source, corpus, metric or intervention.
_PAPERS = {
    "pairs": [_HANNA, _BETTING],
    **{kind: [_DUBEY] for kind in ("phrases", "tagging", "sentences", "attractors")},
    "v_information": ["Xu et al. 2020, for V-information."],
    "codelength": ["Voita and Titov 2020, for the online codelength."],
    "selectivity": ["Hewitt and Liang 2019, for control tasks and selectivity."],
    "interchange": ["Geiger et al. 2021, for interchange interventions."],
    **{method: [_SWAPS] for method in ("swap_probe", "swap_mean", "swap_random")},
    "swap_das": [_SWAPS, "Geiger et al. 2024, for distributed alignment search."],
    "leace": ["Belrose et al. 2023, for LEACE."],
    "blimp": ["Warstadt et al. 2020, for BLiMP."],
    "conll2000": ["Tjong Kim Sang and Buchholz 2000, for the CoNLL-2000 chunks."],
    "ud_english_ewt": ["Universal Dependencies 2.16 and the annotators of English EWT."],
    "senteval": ["Conneau et al. 2018, for the SentEval probing tasks."],
    "xprobe": ["Ravishankar, Øvrelid and Velldal 2019, for X-PROBE."],
    "linzen_full": [_LINZEN],
    "linzen": [_LINZEN, "Gulordava et al. 2018, for their subset of those sentences."],
}


def papers(study: Mapping[str, Any]) -> list[str]:
    topics = [study["kind"], "blimp" if "blimp" in study else study.get("corpus", "").split("/")[0]]
    topics += study["metrics"] + study["interventions"]
    return list(dict.fromkeys(paper for topic in topics for paper in _PAPERS.get(topic, [])))


def origins(provenance: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Files go by their names alone, since the page is meant to be sent to others."""
    model, study = provenance["model"], provenance["study"]
    source = PurePath(model["source"]).name if model["local"] else model["source"]
    chosen = {key: study.get(key) for key in _SETTINGS} | provenance["settings"]
    if "template" in study:
        chosen["template"] = PurePath(study["template"]).name
    chosen |= {probe: study[probe] for probe in study["probes"]}
    if "interchange" in study["interventions"]:
        chosen["smallest_effect"] = study["smallest_effect"]
    settings = [
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in chosen.items()
        if value not in (None, {})
    ]
    files = [f"{PurePath(path).name} ({own[:12]})" for path, own in provenance["inputs"].items()]
    return [
        ("Model", f"{source}, revision {model['revision']}, on the {provenance['engine']} engine"),
        ("Settings", "; ".join(settings)),
        ("Inputs, and their hashes", ", ".join(files)),
        ("Packages", ", ".join(f"{name} {own}" for name, own in provenance["packages"].items())),
    ]
