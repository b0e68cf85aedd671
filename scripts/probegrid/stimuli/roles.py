"""Which column of a table plays which role: by the study's `columns`, and never by the values."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.records import TableKeys
from probegrid.stimuli.sheets import IsHeader, Sheet, names_all, read_sheet

_NAME = re.compile(r"[\w.#-]+")
# What each role's column tends to be called. These only word the advice in a refusal.
_USUAL = {
    "twin": "twin|patch|corrupt|counterfactual",
    "wrong": "wrong|incorrect|(patch|corrupt|counterfactual).*answer",
    "right": "right|correct|answer",
    "prompt": "prompt|clean|prefix|question",
    "context": "context|prefix|preamble",
    "bad": "bad|ungram|unacc|wrong|incorrect|target.*neg|target_sent|less|corrupt",
    "good": "good|gram|acc|correct|target.*aff|source_sent|more|clean",
    "label": "label|class|judg|truth",
    "sentence": "sentence$|sent$|statement|text|form$",
    "word": "^word$|token",
    "position": "position|zone|word.*(id|num)",
    "text": "text|item|story|passage",
}


def name_words(column: str) -> tuple[str, ...]:
    """A column's name as lower-case words and numbers.

    >>> name_words("goodSentence_2"), name_words("Item No.")
    (('good', 'sentence', '2'), ('item', 'no'))
    """
    return tuple(re.findall(r"[^\W\d_]+|\d+", re.sub(r"([a-z])([A-Z])", r"\1 \2", column).lower()))


def find_column(columns: Iterable[str], names: Collection[str]) -> str | None:
    """The column with the earliest of `names`, whatever its case and separators. `#` is a note."""
    spelled = {"".join(name_words(c)): c for c in columns if not c.startswith("#")}
    return next((spelled[name] for name in names if name in spelled), None)


def read_table(path: Path, keys: TableKeys, is_known: IsHeader = lambda cells: False) -> Sheet:
    """Reads a table whose header has the names in `columns`, or else `is_known`."""
    names = [column for column in _wanted(keys) if isinstance(column, str)]

    def is_header(cells: Sequence[str]) -> bool:
        return (bool(names) and names_all(names, cells)) or is_known(cells)

    return read_sheet(path, is_header, keys.encoding, keys.header, keys.exact, keys.most_rows)


def given_roles(sheet: Sheet, keys: TableKeys) -> dict[str, str]:
    """Returns each role's column by the study's `columns`, or nothing if the table lacks one.

    The columns of `regions` have the roles `regions 1`, `regions 2` and so on.
    """
    wanted = _by_role(keys)
    found = {role: column for role, name in wanted.items() if (column := sheet.column(name))}
    if len(found) < len(wanted) or not (wanted and sheet.rows):
        return {}
    if not sheet.header and keys.header is None:
        first = [sheet.rows[0].cells.get(column, "") for column in found.values()]
        if all(map(_NAME.fullmatch, first)):
            raise UserError(
                f"{sheet.place(sheet.rows[0])}: {', '.join(map(repr, first))} may be a header or "
                "data. Add `header: true` or `header: false` to the study."
            )
    return found


def no_roles(
    sheet: Sheet, keys: TableKeys, cause: str, layouts: Sequence[Sequence[str]], more: str = ""
) -> UserError:
    """Returns the refusal of a table: what its first row holds, and a `columns` line to paste."""
    first = list(sheet.header or (sheet.rows[0].cells.values() if sheet.rows else ()))
    text = f"{sheet.path}: {cause}. Its first row has {', '.join(map(repr, first))[:400]}."
    if lacking := [c for c in _wanted(keys) if not (c in first or sheet.column(c))]:
        text += f" `columns` names {lacking[0]!r}, which is not among them."
    if sheet.buried:
        text += f" If row {sheet.buried} is its header, delete the rows above it."
    guesses = [_guess(roles, first, bool(sheet.header)) for roles in layouts]
    best = max(guesses, key=lambda g: (None not in g.values(), len(g) - [*g.values()].count(None)))
    line = ", ".join(f"{role}: {column or 'COLUMN'}" for role, column in best.items())
    others = "; ".join(", ".join(roles) for roles in layouts if list(roles) != list(best))
    return UserError(
        f"{text} Say what the columns hold, by name or by number from 1, as in\n"
        f"    columns: {{{line}}}\n" + f"Other roles are: {others}. " * bool(others) + more
    )


def _by_role(keys: TableKeys) -> dict[str, str | int]:
    flat: dict[str, str | int] = {}
    for role, wanted in keys.columns.items():
        if isinstance(wanted, list):
            flat |= {f"{role} {number}": column for number, column in enumerate(wanted, 1)}
        else:
            flat[role] = wanted
    return flat


def _wanted(keys: TableKeys) -> list[str | int]:
    return list(_by_role(keys).values())


def _guess(roles: Sequence[str], first: Sequence[str], is_header: bool) -> Mapping[str, object]:
    """A likely column for each role, going by the first row, or None."""
    found: dict[str, object] = dict.fromkeys(roles)
    has_names = is_header or not any(" " in cell for cell in first)
    for role in (role for role in _USUAL if role in roles):
        if has_names:
            likely: list[object] = [
                name if re.fullmatch(r"[^\W\d][\w .-]*", name) else repr(name)
                for name in first
                if re.search(_USUAL[role], name, re.IGNORECASE)
            ]
        else:
            usual = {"sentence": r".* .*", "label": r"[01](\.0)?"}.get(role, "(?!)")
            likely = [n for n, cell in enumerate(first, 1) if re.fullmatch(usual, cell)]
            likely = likely[-1:] if role == "label" or not likely[1:] else []
        found[role] = next((column for column in likely if column not in found.values()), None)
    return found
