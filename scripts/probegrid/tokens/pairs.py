"""Minimal pairs in one model's tokens."""

import random
from dataclasses import dataclass, replace

from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.records import SPLITS, Dropped, Pair, PairTable, Twin
from probegrid.stimuli.splits import sample
from probegrid.tokens.items import Items
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.tokenised import Tokenisation, Tokenised
from probegrid.tokens.tokenizer import Tokenizer, UnalignedError
from probegrid.tokens.trials import MASK, Side, Trial

# As many as distributed alignment search trains on.
TRAINING_TRIALS = 400


def tokenise(table: PairTable, tokenizer: Tokenizer, settings: Tokenisation) -> Tokenised:
    """The pairs' items and trials. `size` is applied to the pairs that can be aligned."""
    labels = list(dict.fromkeys(twin.label for p in table.pairs for twin in (p.first, p.second)))
    aligner = _Aligner(table.columns, labels, tokenizer, settings)
    usable: dict[str, list[tuple[Pair, Side, Side]]] = {split: [] for split in SPLITS}
    dropped = []
    for pair in table.pairs:
        try:
            usable[pair.split].append((pair, *aligner.sides(pair)))
        except UnalignedError as reason:
            dropped.append(Dropped(pair.id, join_cells(pair.first.cells)[0], str(reason)))
    both = table.uses_both(settings.both_directions)

    regions = [*table.regions] if tokenizer.mask is None else [*table.regions, MASK]
    items, rows = Items(labels), LayoutBuilder(regions)
    trials: dict[str, list[Trial]] = {split: [] for split in SPLITS}
    for split, members in usable.items():
        strata = [pair.first.label for pair, _, _ in members]
        for pair, first, second in sample(members, strata, settings.size.get(split), settings.seed):
            turns = [(pair.first, first, second), (pair.second, second, first)]
            for twin, own, other in turns if both else turns[:1]:
                item = items.add(pair.id, own.text, own.label, split, twin.annotations)
                trials[split].append(Trial(item, own, other))
                for region in regions:
                    if region == settings.target or own.mask is None:
                        rows.keep(own.sentence, region, own.regions[region], item)
                    else:
                        rows.keep(own.context(), region, own.positions(region), item)
    for trial in trials["test"]:
        rows.keep_whole(trial.own.cached, trial.item)
    for trial in trials["test"]:
        rows.keep_whole(trial.twin.cached, trial.item)
    random.Random(settings.seed).shuffle(trials["train"])
    kept = {"train": trials["train"][:TRAINING_TRIALS], "test": trials["test"]}
    return Tokenised(items, rows, dropped, len(table.pairs), kept)


@dataclass(frozen=True)
class _Aligner:
    columns: tuple[str, ...]
    labels: list[str]
    tokenizer: Tokenizer
    settings: Tokenisation

    def sides(self, pair: Pair) -> tuple[Side, Side]:
        first, second = self.side(pair.first), self.side(pair.second)
        column = self.columns.index(self.settings.target)
        if first.target == second.target and pair.first.cells[column] != pair.second.cells[column]:
            raise UnalignedError("the two targets are the same tokens")
        for region, own in first.regions.items():
            differ = region != self.settings.target and len(own) != len(second.regions[region])
            if differ and self.settings.unequal == "drop":
                raise UnalignedError(f"the twins' {region} differs in token count")
        if bool(first.lead) != bool(second.lead):
            # Each sentence is asked for its twin's target, which may lack or bring a space.
            cells = list(pair.first.cells)
            cells[column] = pair.second.cells[column]
            if self.side(replace(pair.first, cells=tuple(cells))).target != second.target:
                raise UnalignedError("the target opens only one twin, which changes its tokens")
        slots = max(len(first.target), len(second.target))
        self.tokenizer.check_length(max(first.needs(slots), second.needs(slots)))
        return first, second

    def side(self, twin: Twin) -> Side:
        tokenizer, target = self.tokenizer, self.settings.target
        text, spans = join_cells(twin.cells)
        encoded = tokenizer.encode(text)
        tokenizer.check_length(len(encoded.ids))
        regions: dict[str, list[int]] = {}
        for column, (start, end) in zip(self.columns, spans, strict=True):
            if not column.startswith("_"):
                regions[column] = encoded.exactly(start, end, column) if start < end else []
                if any(encoded.ids[position] == tokenizer.unknown for position in regions[column]):
                    raise UnalignedError(f"{column} holds a character that the tokenizer lacks")
        first, stop = regions[target][0], regions[target][-1] + 1
        if first == 0 and tokenizer.mask is None:
            raise UnalignedError("no token comes before the target")
        lead = text[: spans[self.columns.index(target)][0]]
        parts = encoded.ids[:first], encoded.ids[first:stop], encoded.ids[stop:]
        return Side(self.labels.index(twin.label), text, lead, *parts, regions, tokenizer.mask)
