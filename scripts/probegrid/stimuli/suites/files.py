"""From files, folders and zips to suites: which files count, and which format each one has."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

from probegrid.errors import UserError
from probegrid.stimuli.records import TableKeys
from probegrid.stimuli.roles import find_column, given_roles, no_roles, read_table
from probegrid.stimuli.sheets import Row, Sheet, names_all
from probegrid.stimuli.suites import causalgym, factorial, minimal_pairs
from probegrid.stimuli.suites.listing import is_suite_file, suite_files
from probegrid.stimuli.suites.minimal_pairs import (
    LABEL_COLUMNS,
    PAIR_COLUMNS,
    SENTENCE_WORDS,
    judgement,
    paired_columns,
)
from probegrid.stimuli.suites.prompts import from_prompts
from probegrid.stimuli.suites.record import BAD, CONTEXT, GOOD, PROMPT, SENTENCE, Suite
from probegrid.text import clean

_LAYOUTS = (
    (GOOD, BAD),
    (CONTEXT, GOOD, BAD),
    (PROMPT, "twin", "right", "wrong"),
    (PROMPT, "right", "wrong"),
    (SENTENCE, "label"),
    (CONTEXT, SENTENCE, "label"),
    (SENTENCE,),
)
# A header with these names needs no key.
_NAMED_BY_ROLE = (CONTEXT, GOOD, BAD), (PROMPT, "right", "wrong")
_MORE = (
    "Labels such as 0 and 1 need `good_label: 1` too, and bare sentences in twos `first: good` or "
    "`first: bad`. A table with a word in each row is for `kind: reading`."
)


def read_suites(paths: Sequence[Path], keys: TableKeys) -> Iterator[Suite]:
    """Yields the suites in these files, folders and zips, each under a name of its own.

    A suite is named by its file's stem, with its folder's name if another file has that stem.
    """
    files = [member for path in suite_files(paths) for member in _members(path)]
    stems = Counter(map(_stem, files))
    origins: dict[str, str] = {}
    heeded = False
    for path in files:
        name = _stem(path) if stems[_stem(path)] == 1 else f"{path.parent.name}/{_stem(path)}"
        try:
            suites = list(_read_file(name, path, keys))
        except zipfile.BadZipFile as error:
            raise UserError(f"{path}: the zip is damaged ({error}). Fetch it again.") from None
        if not (suites and all(suite.items for suite in suites)):
            raise UserError(f"{path}: holds no sentences. Add some, or leave the file out.")
        for suite in suites:
            if suite.name in origins and suite.name != name:  # Two splits of one task.
                suite = replace(suite, name=f"{name}/{suite.name}")
            if suite.name in origins:
                raise UserError(
                    f"{origins[suite.name]} and {path} both give the suite {suite.name}. "
                    "Rename one, or leave it out."
                )
            origins[suite.name], heeded = str(path), heeded or suite.by_columns
            yield suite
    if keys.columns and not heeded:
        named = " and ".join(map(repr, keys.columns.values()))
        raise UserError(
            f"{', '.join(map(str, paths[:3]))}: no table has all of the `columns` {named}. Spell "
            "them as in its header, or remove the key. Under a header, numbers need `header: true`."
        )


def _members(path: Path) -> list[Path]:
    """The suites' files in a zip, or else the file itself."""
    if path.suffix.lower() != ".zip":
        return [path]
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, OSError) as error:
        raise UserError(f"{path}: cannot be read as a zip ({error}). Fetch it again.") from None
    inside = [entry for entry in archive.infolist() if is_suite_file(Path(entry.filename))]
    if not inside or any(entry.flag_bits & 1 for entry in inside):
        raise UserError(f"{path}: holds no suite, or has a password. Name the unpacked files.")
    # A member opens and prints as a path does, which is all that the readers ask of one.
    return [
        cast(Path, zipfile.Path(archive, member)) for member in sorted(o.filename for o in inside)
    ]


def _stem(path: Path) -> str:
    return clean(Path(path.name.removesuffix(".gz")).stem)


def _read_file(name: str, path: Path, keys: TableKeys) -> Iterator[Suite]:
    sheet = read_table(path, keys, _is_known)
    if not (sheet.header or keys.columns or keys.header is False) and _opens_with_sentence(sheet):
        sheet = read_table(path, replace(keys, header=True), partial(_equals_first, sheet))
    if not sheet.rows:
        return
    if sheet.keyed and _is_syntaxgym(sheet.header) and not sheet.rows[1:]:
        document = {key: sheet.rows[0].value(key) for key in sheet.columns}
        yield factorial.from_syntaxgym(name, str(path), document)
        return
    if len(sheet.columns) == 1 and keys.columns == {"label": 1, SENTENCE: 2}:
        sheet = _cut_after_label(sheet)
    sheet = sheet.where(keys.where)
    by_number = any(isinstance(column, int) for column in keys.columns.values())
    # In a folder, numbers are meant for the files that have no known header.
    is_spared = by_number and keys.header is None and _is_known(sheet.header)
    if not is_spared and (roles := given_roles(sheet, keys)):
        yield replace(_by_roles(name, sheet, roles, keys), by_columns=True)
    elif sheet.header:
        yield from _by_header(name, sheet, keys)
    else:
        yield _without_header(name, sheet, keys)


def _is_known(names: Sequence[str]) -> bool:
    return bool(
        paired_columns(names)
        or all(factorial.design_columns(names))
        or (find_column(names, SENTENCE_WORDS) and find_column(names, LABEL_COLUMNS))
        or any(names_all(roles, names) for roles in (*_NAMED_BY_ROLE, causalgym.COLUMNS))
        or _is_syntaxgym(names)
    )


def _is_syntaxgym(names: Sequence[str]) -> bool:
    return "items" in names and not {"region_meta", "meta", "predictions"}.isdisjoint(names)


def _opens_with_sentence(sheet: Sheet) -> bool:
    """One such name makes a header of the first row alone, since a sentence may hold it too."""
    return any(find_column(row.cells.values(), SENTENCE_WORDS) for row in sheet.rows[:1])


def _equals_first(sheet: Sheet, cells: Sequence[str]) -> bool:
    return list(cells) == [cell for cell in sheet.rows[0].cells.values() if cell]


def _cut_after_label(sheet: Sheet) -> Sheet:
    columns, rows = ("column_1", "column_2"), []
    for row in sheet.rows:
        label, _, text = row.cells[sheet.columns[0]].partition(" ")
        rows.append(Row(row.line, dict(zip(columns, (label.rstrip(",;:"), text), strict=True))))
    return replace(sheet, columns=columns, rows=tuple(rows))


def _by_roles(name: str, sheet: Sheet, roles: Mapping[str, str], keys: TableKeys) -> Suite:
    if PROMPT in roles:
        return from_prompts(name, sheet, roles, keys)
    if BAD in roles:
        pair = roles.get(GOOD) or roles[SENTENCE], roles[BAD]
        return minimal_pairs.from_rows(name, sheet, [pair], roles, keys.exact)
    if "label" in roles:
        return minimal_pairs.from_labelled_rows(name, sheet, roles, keys)
    if keys.first and roles.keys() <= {SENTENCE, "item"}:
        return minimal_pairs.from_bare_lines(name, sheet, roles[SENTENCE], keys)
    return factorial.from_roles(name, sheet, roles, keys)


def _by_header(name: str, sheet: Sheet, keys: TableKeys) -> Iterator[Suite]:
    columns = sheet.columns
    item, condition = factorial.design_columns(columns)
    sentence, label = find_column(columns, SENTENCE_WORDS), find_column(columns, LABEL_COLUMNS)
    named = next((roles for roles in _NAMED_BY_ROLE if names_all(roles, columns)), ())
    for column in filter(None, (item, condition, sentence, label)):
        sheet.column(sheet.header[columns.index(column)])  # It must occur once.
    if pairs := paired_columns(columns):
        for column in (column for pair in pairs for column in pair):
            sheet.column(sheet.header[columns.index(column)])
        yield minimal_pairs.from_rows(name, sheet, pairs, {}, keys.exact)
    elif set(causalgym.COLUMNS) <= set(columns):
        yield from causalgym.from_causalgym(name, sheet)
    elif item and condition:
        yield factorial.from_header(name, sheet, item, condition, keys)
    elif named:
        yield _by_roles(name, sheet, {role: str(sheet.column(role)) for role in named}, keys)
    elif sentence and label and not keys.scores_only:
        roles, pair = {SENTENCE: sentence, "label": label}, find_column(columns, PAIR_COLUMNS)
        yield _by_roles(name, sheet, roles | ({"item": pair} if pair else {}), keys)
    elif sentence and keys.scores_only:
        yield factorial.from_roles(name, sheet, {SENTENCE: sentence}, keys)
    elif sentence and not keys.columns:
        yield minimal_pairs.from_bare_lines(name, sheet, sentence, keys)
    elif any("templates" in cell for cell in sheet.rows[0].typed.values() if type(cell) is dict):
        raise UserError(
            f"{sheet.path}: holds CausalGym's templates, not sentences. Name a file of the rows "
            "drawn from them, such as its test.json."
        )
    else:
        raise no_roles(sheet, keys, "nothing says which sentence is good", _LAYOUTS, _MORE)


def _without_header(name: str, sheet: Sheet, keys: TableKeys) -> Suite:
    """Bare lines, or CLAMS's format: a word such as True or False, a tab and a sentence."""
    columns = list(sheet.others([]).values())
    if len(columns) == 1 and not sheet.buried:
        if keys.scores_only and not keys.first:
            return factorial.from_roles(name, sheet, {SENTENCE: columns[0]}, keys)
        return minimal_pairs.from_bare_lines(name, sheet, columns[0], keys)
    for label, sentence in (columns, columns[::-1]) if len(columns) == 2 else ():
        if judgement(sheet.rows[0].cells.get(label, "")) is not None and not sheet.buried:
            return _by_roles(name, sheet, {SENTENCE: sentence, "label": label}, keys)
    raise no_roles(sheet, keys, "nothing says which sentence is good", _LAYOUTS, _MORE)
