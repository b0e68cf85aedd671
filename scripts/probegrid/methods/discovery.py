"""The search for a circuit, by integrated gradients (Hanna, Pezzelle and Belinkov 2024)."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from probegrid.config.description import Sentence
from probegrid.config.schema import Search, Study
from probegrid.discovery.findings import search_findings
from probegrid.discovery.folders import dictionary_folders
from probegrid.engines.registry import FAMILIES
from probegrid.errors import UserError
from probegrid.interventions.scope import Design, Scope
from probegrid.jobs.hashes import files_hash
from probegrid.methods.interface import Drawing, Products, experiment
from probegrid.scores import searches

if TYPE_CHECKING:
    from probegrid.interventions.experiment import Experiment
    from probegrid.interventions.outcomes import Outcomes
    from probegrid.models.card import ModelCard

_METRICS = {"log_odds": "the log odds of the wrong answer", "probability": "P(wrong) − P(right)"}
# Each is tested under two ablations, and beside random circuits.
_USUAL_SIZES = 8


def _search(study: Study, name: str) -> Search:
    return next(search for search in study.discover if search.name == name)


def _design(study: Study, scope: Scope, name: str, card: ModelCard) -> Design:
    search = _search(study, name)
    if search.over == "edges" and card.model_type not in FAMILIES:
        raise UserError(
            f"Study {study.name}, `discover`: edges need the tuned engine, which does not know the "
            f"family of {card.name}, {card.model_type}. Search `over: nodes`, or choose a model of "
            f"{', '.join(FAMILIES)}."
        )
    folders = [folder for entry in search.dictionaries for folder in dictionary_folders(entry)]
    settings = {
        "search": search.model_dump(),
        "folders": [str(folder) for folder in folders],
        "content": [files_hash(sorted(filter(Path.is_file, f.iterdir()))) for f in folders],
    }
    passes = 2 * search.steps + search.exact / 2 + 5 * max(_USUAL_SIZES, len(search.sizes))
    # Units that were chosen on the pairs that test them get no verdict.
    return Design(scope, settings=settings, passes=passes, claims=search.exact * search.held_out)


def _products(study: Study, name: str) -> Products:
    over = _search(study, name).over
    files = [searches.UNITS, searches.FAITHFULNESS, searches.CIRCUIT, searches.SUMMARY]
    files += {"edges": [searches.GRAPH], "nodes": []}.get(over, [searches.VALUES])
    drawn = ["graph"] * (over == "edges") + ["faithfulness", "units"]
    drawn += ["values"] * (searches.VALUES in files)
    figures = [Drawing(f"{figure}_{name}", f"discovery:{figure}") for figure in drawn]
    return Products(files, figures, f"discovery/{name}")


def _sentences(study: Study, name: str) -> list[Sentence]:
    search = _search(study, name)
    how, cited = "attribution patching", ["syed2023"]
    if search.steps > 1:
        how, cited = f"integrated gradients in {search.steps} steps", [*cited, "hanna2024"]
    pairs = "Units were chosen on some pairs and tested on others"
    pairs = pairs if search.held_out else "Units were chosen and tested on the same pairs"
    metric = _METRICS.get(search.metric, search.metric)
    return [
        (f"The {search.over} were scored by {how}, for their effect on {metric}", cited),
        (
            "A circuit is the units of largest absolute score, and its faithfulness is the share "
            "that it keeps of the difference between the whole model and the empty circuit; the "
            f"chosen one is the smallest that reaches {searches.ENOUGH}",
            ["mueller2025"],
        ),
        (pairs, []),
    ]


@experiment(
    key="discover",
    variants=True,
    regional=False,
    untrained=True,
    design=_design,
    gradients=lambda design: design.settings["search"]["steps"],
    products=_products,
    title="exact patching in the search",
    sentence="",
    describe=_sentences,
    findings=search_findings,
    heading="Circuit",
)
def discover(given: Experiment) -> Outcomes:
    """Returns the exact patches of the best units, with the files of the search."""
    from probegrid.discovery.search import search

    settings = given.design.settings
    return search(given, Search(**settings["search"]), [*map(Path, settings["folders"])])
