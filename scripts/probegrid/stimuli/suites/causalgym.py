"""CausalGym's rows (Arora, Jurafsky and Potts 2024): two sentences, and the word each calls for."""

from collections.abc import Iterator

from probegrid.errors import UserError
from probegrid.stimuli.sheets import Row, Sheet, cell_text
from probegrid.stimuli.suites.record import Condition, Item, Suite
from probegrid.text import clean, tidy

COLUMNS = ("base", "src", "base_label", "src_label")
_START = "<|endoftext|>"
_BOTH_PREFER_THEIR_OWN = (
    "[(label;%base%) < (label;%base_wrong%)] & [(label;%src%) < (label;%src_wrong%)]"
)


def from_causalgym(name: str, sheet: Sheet) -> Iterator[Suite]:
    """One suite for each task. `base` and `src` end in their own label, `*_wrong` in the other."""
    tasks: dict[str, list[Item]] = {}
    starts: dict[str, bool] = {}
    first_rows: dict[frozenset[Condition], int] = {}
    for row in sheet.rows:
        task, *classes = (sheet.cell(row, key) for key in ("task", "base_type", "src_type"))
        where, task = sheet.place(row), task or name
        base, src, answer, other = (_spans(row, key, where) for key in COLUMNS)
        starts.setdefault(task, base[0].startswith(_START))
        sentences = {
            "base": _sentence(base, answer),
            "src": _sentence(src, other),
            "base_wrong": _sentence(base, other),
            "src_wrong": _sentence(src, answer),
        }
        items = tasks.setdefault(task, [])
        if len(base) != len(src) or (items and len(base) + 1 != _width(items)):
            raise UserError(
                f"{where}: its sentences have {len(base)} and {len(src)} spans, but all of the "
                f'task {task} must have equally many. Give "" for an empty span.'
            )
        # The splits hold each pair twice, once swapped, and the two are not independent.
        first = first_rows.setdefault(frozenset(sentences.values()), row.line)
        labels = dict(zip(("base", "src"), classes, strict=True)) if all(classes) else {}
        items.append(Item(str(len(items) + 1), first, sentences, labels))
    for task, items in tasks.items():
        regions = (*(f"span{number}" for number in range(1, _width(items))), "label")
        predictions, start = (_BOTH_PREFER_THEIR_OWN,), starts[task] or None
        yield Suite(
            task, str(sheet.path), regions, tuple(items), predictions, start, answer_last=True
        )


def _width(items: list[Item]) -> int:
    return len(items[0].sentences["base"].cells)


def _spans(row: Row, key: str, where: str) -> list[str]:
    is_label = key.endswith("label")
    spans = [row.value(key)] if is_label else row.value(key)
    if not (
        isinstance(spans, list)
        and all(isinstance(span, str) for span in spans)
        and cell_text("".join(spans), where, key)
    ):
        raise UserError(
            f"{where}: `{key}` is not {'text' if is_label else 'a list of spans'}. "
            "Give CausalGym's rows as JSON, unchanged."
        )
    return spans


def _sentence(spans: list[str], label: list[str]) -> Condition:
    spans = [spans[0].removeprefix(_START), *spans[1:], *label]
    return Condition(tuple(map(clean, spans)), tidy("".join(spans)).strip())
