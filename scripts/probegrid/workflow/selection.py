"""Which cells a study asks of one model."""

import sys
from collections.abc import Mapping
from typing import Any

from probegrid.config.validation import choose
from probegrid.errors import UserError
from probegrid.models.card import ModelCard
from probegrid.tokens.trials import MASK
from probegrid.workflow.sources import Survey


def select_regions(
    study: Mapping[str, Any], card: ModelCard, survey: Survey
) -> tuple[list[str], list[str]]:
    """The regions to probe, and those to intervene on."""
    columns = survey.regions
    known, regions, reachable = columns, columns, []
    if "target" in study:
        cut = columns.index(study["target"])
        regions = known = [*columns[:cut], MASK, *columns[cut:]]
        reachable = [region for region in regions if region != study["target"]]
        if card.checkpoint.causal:
            regions, reachable = columns, columns[:cut]
    for region in (wanted := study.get("regions", known)):
        if region not in known:
            raise UserError(
                f"Study {study['name']}, `regions`: it has no {region!r}. {choose(region, known)}"
            )
    for region in [region for region in wanted if region in survey.sparse]:
        fault = f"Study {study['name']}: {region} is empty in all of test or nearly all of train"
        if "regions" in study:
            raise UserError(f"{fault}. Fill it in more pairs, or remove it from `regions`.")
        print(f"Warning: {fault}, so it gets no cells.", file=sys.stderr)
        wanted = [other for other in wanted if other != region]
    if not set(wanted) & set(regions):
        raise UserError(
            f"Study {study['name']}: {card.name} is a causal model, which has no {MASK}. "
            "Add another region to `regions`."
        )
    reachable = [region for region in reachable if region in wanted]
    if study["interventions"] and not reachable:
        _say_out_of_reach(study, card)
    return [region for region in regions if region in wanted], reachable


def _say_out_of_reach(study: Mapping[str, Any], card: ModelCard) -> None:
    fault = (
        f"Study {study['name']}: in {card.name}, no intervention on the chosen regions can reach "
        f"{study['target']}. Add a region that comes before it to `regions`."
    )
    if not (study["probes"] and study["metrics"]):
        raise UserError(fault)
    print(f"Warning: {fault} Only the probes are run.", file=sys.stderr)


def select_layers(study: Mapping[str, Any], card: ModelCard) -> list[int]:
    layers = sorted(map(int, study.get("layers", range(card.blocks + 1))))
    if layers[-1] > card.blocks:
        raise UserError(
            f"Study {study['name']}, `layers`: {card.name} has layers 0 to {card.blocks}, not "
            f"{layers[-1]}. Remove it, or give that model a study of its own."
        )
    return layers
