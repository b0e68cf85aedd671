"""Treebanks in the CoNLL-U format of Universal Dependencies."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from conllu import Token
from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELD_PARSERS, DEFAULT_FIELDS, parse_line, parse_pair_value

from probegrid.errors import UserError
from probegrid.stimuli.delimited import QUOTED
from probegrid.text import clean, read_text

COLUMNS = DEFAULT_FIELDS
# The other columns stay as they are written, since any can be a label.
_PARSERS = {name: DEFAULT_FIELD_PARSERS[name] for name in ("id", "feats", "head")}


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
    deps: str
    misc: str
    start: int
    end: int
    fused: bool


@dataclass(frozen=True, slots=True)
class Tree:
    """A sentence. `id` is its `sent_id`, else `file:line`; `line` is where it starts."""

    id: str
    line: int
    text: str
    words: tuple[Word, ...]


def read_conllu(path: Path, encoding: str | None = None) -> list[Tree]:
    """The file's sentences, without their empty nodes."""
    blocks = word_blocks(read_text(path, encoding))
    trees = [tree for block in blocks if (tree := _tree(path, block))]
    if not trees:
        raise UserError(f"{path} holds no sentences. Give a CoNLL-U file, one word a line.")
    return trees


def word_blocks(text: str) -> Iterator[dict[int, str]]:
    """The runs of lines between blank lines, by line number, in NFC and without stray spaces."""
    text = re.sub(r"[^\S\t\n]+", " ", unicodedata.normalize("NFC", text))
    lines = enumerate(map(str.strip, text.replace(" \t", "\t").replace("\t ", "\t").split("\n")), 1)
    return (dict(run) for filled, run in groupby(lines, lambda line: bool(line[1])) if filled)


def check_unquoted(word: str, where: str) -> None:
    """Refuse a word that a spreadsheet has quoted: formats of one word a line have no quoting."""
    if word[0] == '"' and QUOTED.fullmatch(word) and {*word[1:-1]} & {*'",;'}:
        raise UserError(
            f"{where}: {word} is quoted as by a spreadsheet, but this format has no quoting. "
            "Remove the added quotation marks, or save the file from a text editor."
        )


def _parse(line: str, where: str) -> Token:
    fields = line.split("\t")
    if len(fields) != len(COLUMNS):
        raise UserError(f"{where}: a row has 10 fields between tabs, but this has {len(fields)}.")
    if "" in fields:
        raise UserError(f"{where}: {COLUMNS[fields.index('')].upper()} is empty. Write _ for none.")
    try:
        row = parse_line(line, COLUMNS, _PARSERS)
    except ParseException as error:
        raise UserError(f"{where}: this is no CoNLL-U row. {error}") from None
    if "" in (row["feats"] or {}).values():
        raise UserError(f"{where}: FEATS is {fields[5]!r}. Write _ or, say, Case=Nom|Number=Sing.")
    return row


def _tokens(rows: dict[str, Token]) -> dict[str, list[Token]]:
    """The words of each token as it is written, by the place of the token's row."""
    tokens: dict[str, list[Token]] = {}
    due, last = 1, 0  # The next word's ID, and the last ID of the current token.
    for where, row in rows.items():
        first, link, end = row["id"] if isinstance(row["id"], tuple) else (row["id"], "", due)
        if link == ".":  # An empty node.
            continue
        if first != due or (link and due <= last):
            fix = "Number the words from 1, and put a blank line between sentences."
            raise UserError(f"{where}: the ID is {first} where word {due} is due. {fix}")
        if due > last:
            token, last = where, end
            tokens[token] = []
        if not link:
            tokens[token].append(row)
            due += 1
    if due <= last:
        raise UserError(f"{token}: this range lacks word {due}. Add its row.")
    return tokens


def _spell(tokens: list[Token]) -> str:
    """The sentence as its tokens and their SpaceAfter give it."""
    text, gap = "", ""
    for token in tokens:
        # A token that starts with an accent must not merge with the one before it.
        merges = not unicodedata.is_normalized("NFC", text[-1:] + token["form"][0])
        text += (" " if merges else gap) + token["form"]
        gap = "" if "SpaceAfter=No" in token["misc"].split("|") else " "
    return text


def _tree(path: Path, block: dict[int, str]) -> Tree | None:
    """The sentence in a run of lines, or None if they are comments on the file."""
    first = min(block)
    comments = dict(parse_pair_value(line[1:]) for line in block.values() if line[0] == "#")
    lines = {f"{path}, line {n}": line for n, line in block.items() if line[0] != "#"}
    rows = {where: _parse(line, where) for where, line in lines.items()}
    if not (tokens := _tokens(rows)):
        if rows or "text" in comments:
            raise UserError(f"{path}, line {first}: this sentence has no words. Add or remove it.")
        return None
    count = sum(map(len, tokens.values()))
    for where, row in rows.items():
        if not 0 <= (row["head"] or 0) <= count:
            raise UserError(f"{where}: HEAD is {row['head']}. Give 0, _ or the ID of a word here.")
        if "text" not in comments:  # Else that line vouches for the word.
            check_unquoted(row["form"], where)
    text = clean(comments.get("text") or "") or _spell([rows[where] for where in tokens])
    fix = "Make the words and the `# text` line agree, or remove that line."
    words, end = [], 0
    for where, parts in tokens.items():
        form, start = clean(rows[where]["form"]), end + (text[end : end + 1] == " ")
        if not text.startswith(form, start):
            found = text[start : start + 20]
            raise UserError(f"{where}: the word is {form!r} but the text has {found!r}. {fix}")
        end = start + len(form)
        fused = len(parts) > 1 and "".join(part["form"] for part in parts) != form
        for part in parts:
            stop = end if fused or part is parts[-1] else start + len(part["form"])
            part.update(feats=part["feats"] or {}, head=part["head"] or 0)
            words.append(Word(**part, start=start, end=stop, fused=fused))
            start = start if fused else stop
    if end < len(text):
        raise UserError(f"{where}: the words end before {text[end:].strip()!r}. {fix}")
    return Tree(comments.get("sent_id") or f"{path.name}:{first}", first, text, tuple(words))
