"""What `probegrid check` says of a behaviour study on one model."""

from collections import Counter
from collections.abc import Iterator

from probegrid.behaviour.regions import AlignedSentence, Aligner
from probegrid.stimuli.suites.record import Suite
from probegrid.stimuli.suites.storage import Suites

_SUITES_SHOWN = 3


def describe_suites(suites: Suites, aligner: Aligner, scoring: str) -> Iterator[str]:
    """Yields lines: the counts, the first suites' predictions and tokens, and any faults."""
    counts: Counter[str] = Counter()
    examples: dict[str, list[str]] = {}
    notes: dict[str, None] = {}
    for part in suites.parts():
        notes |= dict.fromkeys(part.notes)
        readable = aligner.align(part, part.items)
        counts[part.name] += len(readable)
        if readable and part.name not in examples and len(examples) < _SUITES_SHOWN:
            examples[part.name] = list(_example(part, readable[0][1], aligner))
    yield f"  Items: {counts.total():,}. Suites: {len(counts):,}. Scoring: {scoring}."
    for name, lines in examples.items():
        yield f"  {name}, with {counts[name]:,} of them:"
        yield from (f"    {line}" for line in lines)
    if others := [f"{name} ({count:,})" for name, count in counts.items() if name not in examples]:
        yield f"  Also {', '.join(others)}."
    if notes:
        yield f"  Columns with no role, kept as annotations: {', '.join(notes)}."
    for reason, count in Counter(loss.reason for loss in suites.dropped).items():
        yield f"  Dropped items, {count:,}: {reason}."
    yield from (f"  {warning}" for warning in aligner.warnings())
    if not (aligner.dropped or suites.dropped):
        yield "  Nothing is dropped."


def _example(
    suite: Suite, sentences: list[list[AlignedSentence]], aligner: Aligner
) -> Iterator[str]:
    yield from (f"Prediction: {' '.join(formula.split())}" for formula in suite.predictions)
    for condition, ((encoded, regions, _), *more) in zip(suite.conditions, sentences, strict=True):
        pieces = list(zip(aligner.tokenizer.pieces(encoded.ids), regions, strict=True))
        shown = (
            f"{name}=[{' '.join(piece for piece, region in pieces if region == index)}]"
            for index, name in enumerate(suite.regions)
        )
        yield f"{condition}: {'  '.join(shown)}" + f" and {len(more)} more" * bool(more)
