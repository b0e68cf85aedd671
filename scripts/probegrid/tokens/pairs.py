"""Minimal pairs in one model's tokens."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from probegrid.stimuli.joining import SENTENCE, Span, exact_sentence, gives_sentences, join_cells
from probegrid.stimuli.prompts import ANSWERS
from probegrid.stimuli.records import FOLD, SPLITS, Dropped, Pair, PairTable, Twin
from probegrid.stimuli.splits import limits, sample
from probegrid.stimuli.suites.record import PROMPT
from probegrid.tokens.chat import in_chat
from probegrid.tokens.cue import WIDENED, widen_cue
from probegrid.tokens.items import Items
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.leads import lead_length
from probegrid.tokens.prompts import PromptAligner
from probegrid.tokens.slots import TargetSlot
from probegrid.tokens.tokenised import Tokenisation, Tokenised, first_token, misreadings
from probegrid.tokens.tokenizer import SHARED, UNKNOWN, Tokenizer, UnalignedError
from probegrid.tokens.trials import MASK, Prompt, Trial

# As many as distributed alignment search trains on.
TRAINING_TRIALS = 400


def tokenise(table: PairTable, tokenizer: Tokenizer, settings: Tokenisation) -> Tokenised:
    """The pairs' items and trials. `size` is applied to the pairs that can be aligned."""
    labels = list(dict.fromkeys(twin.label for p in table.pairs for twin in (p.first, p.second)))
    codes = {label: code for code, label in enumerate(labels)}
    kind = PromptAligner if settings.prompts else _Aligner
    aligner: PromptAligner | _Aligner = kind(table.columns, codes, tokenizer, settings)
    twins = (twin for pair in table.pairs for twin in pair.twins)
    needed = tokenizer.mask is None and any(map(aligner.opens_with_region, twins))
    aligner = replace(aligner, tokenizer=tokenizer.starting(settings.start_token, needed))
    usable: dict[str, list[tuple[Pair, Prompt, Prompt]]] = {split: [] for split in SPLITS}
    dropped, noted = [], Counter[str]()
    for given in table.pairs:
        pair = widen_cue(given, tokenizer) if settings.cut_at_difference else given
        try:
            first, second, notes = aligner.sides(pair)
        except UnalignedError as reason:
            dropped.append(Dropped(pair.id, aligner.text(pair.first), str(reason)))
            continue
        usable[pair.split].append((pair, first, second))
        noted.update(notes if pair is given else [WIDENED, *notes])
    warnings = [f"In {n:,} of {len(table.pairs):,} pairs, {note}" for note, n in noted.items()]
    # These annotations are the text itself, and give no subsets.
    ours = (
        {PROMPT, ANSWERS} if settings.prompts else {SENTENCE} if gives_sentences(table) else {*()}
    )
    both = table.uses_both(settings.both_directions)

    regions = aligner.regions + [MASK] * (tokenizer.mask is not None)
    items, rows = Items(labels), LayoutBuilder(regions)
    trials: dict[str, list[Trial]] = {split: [] for split in SPLITS}
    size = limits(settings.size, settings.folds)
    for split, members in usable.items():
        strata = [pair.first.label for pair, _, _ in members]
        for pair, first, second in sample(members, strata, size.get(split), settings.seed):
            turns = [(pair.first, first, second), (pair.second, second, first)]
            for twin, prompt, other in turns if both else turns[:1]:
                kinds = {k: v for k, v in twin.annotations.items() if k.lower() not in ours}
                item = items.add(pair.id, prompt.text, prompt.label, split, kinds)
                trials[split].append(Trial(item, prompt, other))
    _keep_states(rows, regions, items, trials, settings, causal=tokenizer.mask is None)
    if settings.folds:  # A fold is no subset to be scored apart.
        items.fold.extend(map(int, items.annotations.pop(FOLD, ())))
        trials["train"] = list(trials["test"])
    random.Random(settings.seed).shuffle(trials["train"])
    # Each fold trains on those of the other folds, which are about half of them or more.
    most = 2 * TRAINING_TRIALS if settings.folds else TRAINING_TRIALS
    kept = {"train": trials["train"][:most], "test": trials["test"]}
    if settings.every_trial and not settings.folds:
        kept["rest"] = trials["train"][most:] + trials["dev"]
    start = aligner.tokenizer.start_name(chat=settings.chat is not None)
    return Tokenised(items, rows, dropped, len(table.pairs), kept, warnings, start)


def _keep_states(
    rows: LayoutBuilder,
    regions: Sequence[str],
    items: Items,
    trials: Mapping[str, Sequence[Trial]],
    settings: Tokenisation,
    causal: bool,
) -> None:
    """Gives the cache each item's regions, and the test items' two sentences whole.

    That holds under `stop` too. The baseline reads every test pair anyway, and each layer with an
    open cell would compute the others' states again.
    """
    every, test = [trial for split in trials.values() for trial in split], trials["test"]
    sides = [side for trial in every for side in (trial.own, trial.twin)]
    shortest = min((len(side.before) for side in sides), default=0)
    lead = lead_length((side.before for side in sides), shortest - 1) if causal else 0
    for trial in every:
        prompt = trial.own
        for region in regions:
            if causal or region == settings.target:
                ids, positions = prompt.sentence, prompt.regions[region]
            else:
                ids, positions = prompt.context(), prompt.positions(region)
            kept = [at for at in positions if at >= lead or settings.keeps_lead]
            rows.keep(ids, region, kept, trial.item)
    for trial in test:
        rows.keep_whole(trial.own.cached, trial.item, lead)
    for trial in test:
        rows.keep_whole(trial.twin.cached, trial.item, lead)


@dataclass(frozen=True)
class _Aligner:
    columns: tuple[str, ...]
    codes: dict[str, int]  # Of the labels.
    tokenizer: Tokenizer
    settings: Tokenisation

    @property
    def regions(self) -> list[str]:
        return [column for column in self.columns if not column.startswith("_")]

    def text(self, twin: Twin) -> str:
        return self.joined(twin)[0]

    def joined(self, twin: Twin) -> tuple[str, list[Span]]:
        return join_cells(twin.cells, self.settings.spacing, exact_sentence(twin.annotations))

    def opens_with_region(self, twin: Twin) -> bool:
        """Whether the model's input begins with a region, and not with a `_` column."""
        text, spans, _ = self._as_read(twin)
        cells = zip(self.columns, spans, strict=True)
        first = next((a for name, (a, b) in cells if a < b and not name.startswith("_")), None)
        return first is not None and not text[:first].strip()

    def _as_read(self, twin: Twin) -> tuple[str, list[Span], list[Span] | None]:
        """The model's input, each cell's span in it and, in a chat, the spans that were typed."""
        text, spans = self.joined(twin)
        if chat := self.settings.chat:
            reply = self.columns.index(chat.reply_from)
            return in_chat(text, spans, reply, chat, self.tokenizer)
        return text, spans, None

    def sides(self, pair: Pair) -> tuple[Prompt, Prompt, list[str]]:
        """The twins' tokens, and the warnings on either."""
        (first, notes), (second, more) = self.side(pair.first), self.side(pair.second)
        column = self.columns.index(self.settings.target)
        if first.target == second.target and pair.first.cells[column] != pair.second.cells[column]:
            raise UnalignedError("the two targets are the same tokens")
        for region, positions in first.regions.items():
            differ = region != self.settings.target and len(positions) != len(
                second.regions[region]
            )
            if differ and self.settings.unequal == "drop" and region in self.needed:
                raise UnalignedError(f"the twins' {region} differs in token count")
        # Each sentence is asked for its twin's target, which may lack or bring a space.
        opens = bool(first.lead) != bool(second.lead)
        if opens or first.lead.endswith(" ") != second.lead.endswith(" "):
            slot = TargetSlot.of(first, self.settings.spacing)
            if slot.spell(pair.second.cells[column], self.tokenizer) != second.target:
                cause = "opens only one twin" if opens else "follows a space in only one twin"
                raise UnalignedError(f"the target {cause}, which changes its tokens")
        slots = max(len(first.target), len(second.target))
        self.tokenizer.check_length(max(first.needs(slots), second.needs(slots)))
        return first, second, list(dict.fromkeys(notes + more))

    @cached_property
    def needed(self) -> set[str]:
        """The regions that the prediction of the target depends on."""
        end = self.columns.index(self.settings.target) + 1 if self.tokenizer.mask is None else None
        return {column for column in self.columns[:end] if not column.startswith("_")}

    def side(self, twin: Twin) -> tuple[Prompt, list[str]]:
        tokenizer, target = self.tokenizer, self.settings.target
        text, spans, typed = self._as_read(twin)
        encoded = tokenizer.encode(text, typed)
        tokenizer.check_length(len(encoded.ids))
        unknowns = set(tokenizer.unknowns(encoded))
        regions, notes = {}, []
        for column, cell, (start, end) in zip(self.columns, twin.cells, spans, strict=True):
            needed = cell and column in self.needed
            held = encoded.exactly(start, end, column) if needed else encoded.holding(start, end)
            unknown = not unknowns.isdisjoint(held)
            if needed and unknown:
                raise UnalignedError(f"{column} {UNKNOWN}")
            notes += misreadings(column, cell, unknown, tokenizer)
            if not column.startswith("_"):
                regions[column] = held
                if not needed and encoded.exceeds(held, start, end):
                    notes.append(f"{column} {SHARED}, so its states hold that text too.")
                if held[:1] == [0] and tokenizer.mask is None:
                    notes.append(first_token(column))
        first, stop = regions[target][0], regions[target][-1] + 1
        if first == 0 and tokenizer.mask is None:
            raise UnalignedError("no token comes before the target")
        lead = text[: spans[self.columns.index(target)][0]]
        parts = encoded.ids[:first], encoded.ids[first:stop], encoded.ids[stop:]
        label = self.codes[twin.label]
        return Prompt(label, text, lead, *parts, regions, tokenizer.mask), notes
