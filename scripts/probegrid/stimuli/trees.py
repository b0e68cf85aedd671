"""Treebanks in the CoNLL-U format of Universal Dependencies."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from probegrid.errors import UserError
from probegrid.stimuli.sheets import check_unquoted
from probegrid.text import clean, read_text

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_RANGE = re.compile(r"([0-9]{1,6})-([0-9]{1,6})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")


class Word(NamedTuple):
    """A syntactic word at `text[start:end]`. `head` is 0 for the root and where none is given.

    A fused word has no letters of its own, as "in" and "dem" in German "im". Its span is that
    of the whole token.
    """

    id: int
    form: str
    lemma: str
    upos: str
    xpos: str
    feats: dict[str, str]
    head: int
    deprel: str
    start: int
    end: int
    fused: bool
    deps: str = "_"
    misc: str = "_"


@dataclass(frozen=True, slots=True)
class Tree:
    """A sentence. `id` is its `sent_id`, else `file:line`; `line` is where it starts."""

    id: str
    line: int
    text: str
    words: tuple[Word, ...]


# A line's number and its ten fields.
_Row = tuple[int, list[str]]
# A surface token's row, and the rows of its words.
_Token = tuple[_Row, list[_Row]]


def read_conllu(path: Path) -> list[Tree]:
    """The file's sentences, without their empty nodes."""
    trees = [_tree(path, *block) for block in _blocks(path)]
    if not trees:
        raise UserError(f"{path} holds no sentences. Give a CoNLL-U file, one word a line.")
    return trees


def _fault(path: Path, line: int, message: str) -> UserError:
    return UserError(f"{path}, line {line}: {message}")


def _blocks(path: Path) -> Iterator[tuple[int, dict[str, str], list[_Row]]]:
    """Each sentence's first line, its `# key = value` comments and its rows."""
    first = 0
    comments: dict[str, str] = {}
    rows: list[_Row] = []
    lines = unicodedata.normalize("NFC", read_text(path)).split("\n")
    for number, line in enumerate([*lines, ""], 1):
        line = line.strip()
        if not line:
            if rows:
                yield first, comments, rows
                first, comments, rows = 0, {}, []
            elif "text" in comments:
                raise _fault(path, first, "this sentence has no words. Add them, or remove it.")
            else:
                first = 0
            continue
        first = first or number
        if line[0] == "#":
            key, equals, value = line[1:].partition("=")
            if equals:
                comments[key.strip()] = clean(value)
            continue
        fields = line.split("\t")
        if " " in line or not line.isascii():
            fields = [clean(field) for field in fields]
        if len(fields) != len(COLUMNS):
            message = f"a CoNLL-U row has 10 fields, but this one has {len(fields)}."
            raise _fault(path, number, f"{message} Separate the fields by tabs.")
        if "" in fields:
            column = COLUMNS[fields.index("")].upper()
            raise _fault(path, number, f"{column} is empty. Write _ for a missing value.")
        if "text" not in comments:  # Else that line vouches for the word.
            check_unquoted(fields[1], path, number)
        rows.append((number, fields))


def _tokens(path: Path, rows: list[_Row]) -> list[_Token]:
    tokens: list[_Token] = []
    expected, range_end = 1, 0
    for row in rows:
        line, name = row[0], row[1][0]
        if name == str(expected):
            if expected <= range_end:
                tokens[-1][1].append(row)
            else:
                tokens.append((row, [row]))
            expected += 1
        elif expected > range_end and (last := _range_end(name, expected)):
            range_end = last
            tokens.append((row, []))
        elif not _EMPTY_NODE.fullmatch(name):
            fix = "Number the words from 1, and put a blank line between sentences."
            raise _fault(path, line, f"the ID is {name!r} where word {expected} is due. {fix}")
    if not tokens:
        raise _fault(path, rows[0][0], "this sentence has no words. Add them, or remove it.")
    if expected <= range_end:
        line, fields = tokens[-1][0]
        raise _fault(path, line, f"the range {fields[0]} lacks word {expected}. Add its row.")
    return tokens


def _range_end(name: str, first: int) -> int:
    """The last word of a range such as 3-4, or 0 if `name` is no range from `first`."""
    span = _RANGE.fullmatch(name)
    return int(span[2]) if span and first == int(span[1]) < int(span[2]) else 0


def _spell(tokens: list[_Token]) -> str:
    """The sentence as its tokens and their SpaceAfter give it."""
    text, gap = "", ""
    for (_, fields), _ in tokens:
        # A token that starts with an accent must not merge with the one before it.
        merges = not unicodedata.is_normalized("NFC", text[-1:] + fields[1][0])
        text += (" " if merges else gap) + fields[1]
        gap = "" if "SpaceAfter=No" in fields[9].split("|") else " "
    return text


def _tree(path: Path, first: int, comments: dict[str, str], rows: list[_Row]) -> Tree:
    tokens = _tokens(path, rows)
    text = comments.get("text") or _spell(tokens)
    heads = {"_": 0} | {str(n): n for n in range(int(tokens[-1][1][-1][1][0]) + 1)}
    fix = "Make the words and the `# text` line agree, or remove that line."
    words: list[Word] = []
    end = 0
    for (line, token), parts in tokens:
        start = end + (text[end : end + 1] == " ")
        if not text.startswith(token[1], start):
            found = text[start : start + 20]
            raise _fault(path, line, f"the word is {token[1]!r} but the text has {found!r}. {fix}")
        end = start + len(token[1])
        fused = len(parts) > 1 and "".join(fields[1] for _, fields in parts) != token[1]
        for line, (_, form, lemma, upos, xpos, feats, head, deprel, deps, misc) in parts:
            if head not in heads:
                message = f"HEAD is {head!r}. Give 0, _ or the ID of a word of this sentence."
                raise _fault(path, line, message)
            if (features := _features(feats)) is None:
                message = f"FEATS is {feats!r}. Write _ or a list such as Case=Nom|Number=Sing."
                raise _fault(path, line, message)
            stop = end if fused else start + len(form)
            tags = (form, lemma, upos, xpos, dict(features), heads[head], deprel)
            words.append(Word(len(words) + 1, *tags, start, stop, fused, deps, misc))
            start = start if fused else stop
    if end < len(text):
        raise _fault(path, rows[-1][0], f"the words end before {text[end:].strip()!r}. {fix}")
    return Tree(comments.get("sent_id") or f"{path.name}:{first}", first, text, tuple(words))


@cache
def _features(feats: str) -> dict[str, str] | None:
    if feats == "_":
        return {}
    items = [item.partition("=") for item in feats.split("|")]
    features = {name: value for name, _, value in items if name and value}
    return features if len(features) == len(items) else None
