"""Minimal pairs in one model's tokens."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.records import SPLITS, Dropped, Pair, PairTable, Twin
from probegrid.stimuli.splits import sample
from probegrid.tokens.alignment import UnalignedError, encode_whole, tokens_of, too_long
from probegrid.tokens.items import Items
from probegrid.tokens.layout import LayoutBuilder, single_tokens
from probegrid.tokens.tokenised import Tokenised
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import MASK, Side, Trial

# As many as distributed alignment search trains on.
TRAINING_TRIALS = 400


@dataclass(frozen=True)
class Aligner:
    table: PairTable
    tokenizer: Tokenizer
    target: str
    labels: Sequence[str]
    unequal: str = "drop"

    def sides(self, pair: Pair) -> tuple[Side, Side]:
        first, second = self._side(pair.first), self._side(pair.second)
        column = self.table.columns.index(self.target)
        if first.target == second.target and pair.first.cells[column] != pair.second.cells[column]:
            raise UnalignedError("the two targets are the same tokens")
        for region, own in first.regions.items():
            differ = region != self.target and len(own) != len(second.regions[region])
            if differ and self.unequal == "drop":
                raise UnalignedError(f"the twins' {region} differs in token count")
        if bool(first.lead) != bool(second.lead):
            # Each sentence is asked for its twin's target, which may lack or bring a space.
            cells = list(pair.first.cells)
            cells[column] = pair.second.cells[column]
            if self._side(replace(pair.first, cells=tuple(cells))).target != second.target:
                raise UnalignedError("the target opens only one twin, which changes its tokens")
        slots = max(len(first.target), len(second.target))
        if max(first.needs(slots), second.needs(slots)) > self.tokenizer.longest:
            raise too_long(self.tokenizer)
        return first, second

    def _side(self, twin: Twin) -> Side:
        tokenizer = self.tokenizer
        text, spans = join_cells(twin.cells)
        encoded = encode_whole(tokenizer, text)
        regions: dict[str, list[int]] = {}
        for column, (start, end) in zip(self.table.columns, spans, strict=True):
            if not column.startswith("_"):
                regions[column] = tokens_of(encoded, start, end, column) if start < end else []
                if any(encoded.ids[position] == tokenizer.unknown for position in regions[column]):
                    raise UnalignedError(f"{column} holds a character that the tokenizer lacks")
        first, stop = regions[self.target][0], regions[self.target][-1] + 1
        if first == 0 and tokenizer.mask is None:
            raise UnalignedError("no token comes before the target")
        lead = text[: spans[self.table.columns.index(self.target)][0]]
        parts = encoded.ids[:first], encoded.ids[first:stop], encoded.ids[stop:]
        return Side(self.labels.index(twin.label), text, lead, *parts, regions, tokenizer.mask)


def labels_of(table: PairTable) -> list[str]:
    """In order of appearance."""
    return list(dict.fromkeys(twin.label for p in table.pairs for twin in (p.first, p.second)))


def tokenise(table: PairTable, tokenizer: Tokenizer, study: Mapping[str, Any]) -> Tokenised:
    """Pairs that cannot be aligned are dropped first, and `size` is applied to the rest."""
    target, labels = study["target"], labels_of(table)
    aligner = Aligner(table, tokenizer, target, labels, study["unequal"])
    usable: dict[str, list[tuple[Pair, tuple[Side, Side]]]] = {split: [] for split in SPLITS}
    dropped = []
    for pair in table.pairs:
        try:
            usable[pair.split].append((pair, aligner.sides(pair)))
        except UnalignedError as reason:
            dropped.append(Dropped(pair.id, join_cells(pair.first.cells)[0], str(reason)))
    both = table.uses_both(study["both_directions"])

    regions = [*table.regions] if tokenizer.mask is None else [*table.regions, MASK]
    items, rows = Items(labels), LayoutBuilder(regions)
    trials: dict[str, list[Trial]] = {split: [] for split in SPLITS}
    for split, members in usable.items():
        strata = [pair.first.label for pair, _ in members]
        for pair, sides in sample(members, strata, study["size"].get(split), study["seed"]):
            turns = [(pair.first, *sides), (pair.second, *sides[::-1])]
            for twin, own, other in turns if both else turns[:1]:
                item = items.add(pair.id, own.text, own.label, split, twin.annotations)
                trials[split].append(Trial(item, own, other))
                _keep_regions(rows, own, regions, target, item)
    for trial in trials["test"]:
        rows.keep_whole(trial.own.cached, trial.item)
    for trial in trials["test"]:
        rows.keep_whole(trial.twin.cached, trial.item)
    random.Random(study["seed"]).shuffle(trials["train"])
    kept = {"train": trials["train"][:TRAINING_TRIALS], "test": trials["test"]}
    return Tokenised(items, rows, dropped, len(table.pairs), kept)


def _keep_regions(
    rows: LayoutBuilder, side: Side, regions: Sequence[str], target: str, item: int
) -> None:
    for region in regions:
        if region == target or side.mask is None:
            rows.keep(side.sentence, region, single_tokens(side.regions[region]), item)
        else:
            rows.keep(side.context(), region, single_tokens(side.positions(region)), item)
