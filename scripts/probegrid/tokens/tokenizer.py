"""A model's tokenizer, and the alignment of its tokens with stretches of the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import tokenizers

from probegrid.errors import UserError, choose
from probegrid.tokens.json_file import JsonFile

# How long a sentence may be, whatever the model could take.
MAX_TOKENS = 2048
# What can be wrong with a stretch of text, as it follows the stretch's name in a message.
SHARED = "shares a token with the text beside it"
UNKNOWN = "holds a character that the tokenizer lacks"


class UnalignedError(Exception):
    """An item has no tokens that can stand for it. The message is the reason for dropping it."""


class Boundary(IntEnum):
    """A set of tokens that may follow a word. It is negative, so as to stand among token ids."""

    SPACE = -1  # Those that begin with a space, and the end token.
    NON_WORD = -2  # All that cannot continue a word: those, punctuation and line breaks.
    NO_SPACE = -3  # Those that can open a text.
    ANY = -4


@dataclass(frozen=True)
class Encoded:
    """A sentence's tokens, and each one's characters in it. [CLS] and the like have (0, 0).

    `words` numbers each token's word as the tokenizer cuts them, with None for those added.
    `boundaries` has, by position, those that are scored after a token. With `scored`, the tokens
    at other positions are only context.
    """

    ids: list[int]
    spans: list[tuple[int, int]]
    words: list[int | None]
    boundaries: dict[int, Boundary] = field(default_factory=dict)
    scored: range | None = None

    def holding(self, start: int, end: int) -> list[int]:
        """The positions of the tokens that hold any of text[start:end]."""
        spans = enumerate(self.spans) if start < end else ()
        return [i for i, (first, stop) in spans if start < stop and first < end and first < stop]

    def exceeds(self, positions: Sequence[int], start: int, end: int) -> bool:
        """Whether any of these tokens holds text outside text[start:end]."""
        return any(self.spans[i][0] < start or self.spans[i][1] > end for i in positions)

    def covering(self, start: int, end: int, name: str = "") -> list[int]:
        """As `holding`, but there must be some. `name` is what the error calls the text."""
        if not (held := self.holding(start, end)):
            raise UnalignedError(f"{name} yields no token".strip())
        return held

    def exactly(self, start: int, end: int, name: str) -> list[int]:
        """As `covering`, but those tokens may hold nothing else."""
        held = self.covering(start, end, name)
        if self.exceeds(held, start, end):
            raise UnalignedError(f"{name} {SHARED}")
        return held


@dataclass(frozen=True)
class Tokenizer(JsonFile):
    """`definition` is the `tokenizers` library's JSON, so using it needs no transformers.

    `mask` is None for a causal model, and `longest` the most tokens that a sentence may have.
    `start` is the model's start token, and `start_token` whether to put it first, or another token
    to put there; None leaves that to the tokenizer. `chats` has the chat template, rendered up to
    the reply's first word, under `plain` and, if it takes a system prompt, under `system`; each
    with ` examples` after its name has two earlier exchanges. `ends` are the tokens that end a
    text, and `size` is the number of tokens that the model knows.
    """

    definition: str
    mask: int | None
    unknown: int | None
    special: list[int]
    longest: int
    start: int | None = None
    chats: dict[str, str] = field(default_factory=dict)
    start_token: bool | str | None = None
    ends: list[int] = field(default_factory=list)
    size: int | None = None

    def starting(self, start_token: bool | str | None, needed: bool = False) -> "Tokenizer":
        """This tokenizer under the config's `start_token`.

        `needed` says that a text's first token is scored or analysed. A causal model then gets its
        start token by default.
        """
        if start_token is None and needed and self.mask is None and self.start is not None:
            start_token = True
        if start_token is True and self.start is None:
            raise UserError(
                "`start_token`: this model has no start token and no end token. Name the token "
                'that its training texts began with, as in `start_token: "<s>"`.'
            )
        if isinstance(start_token, str) and self._named(start_token) is None:
            markers = [
                piece for piece in self.pieces(self.special) if self._named(piece) is not None
            ]
            advice = choose(start_token, ["true", "false", *markers[:10]])
            raise UserError(f"`start_token`: {start_token!r} is no token of this model. {advice}")
        return self if start_token == self.start_token else replace(self, start_token=start_token)

    def start_name(self, chat: bool = False) -> str:
        """The token that is put before a text, or a chat template, as the vocabulary spells it."""
        text = self.chats.get("plain", "") if chat else "a"
        encoded = self.encode(text, [] if chat else None)
        return self.pieces(encoded.ids[:1])[0] if encoded.words[:1] == [None] else ""

    def check_length(self, tokens: int) -> None:
        """Raises `UnalignedError` if an input of that many tokens is too long."""
        if tokens > self.longest:
            raise UnalignedError(f"longer than the limit of {self.longest} tokens")

    def encode(self, text: str, typed: Sequence[tuple[int, int]] | None = None) -> Encoded:
        """The text's tokens, with the start and end tokens that the model's tokenizer adds.

        A marker such as [MASK] in a user's text stays text. In a chat, `typed` has the spans that
        are the user's. The rest is the template, whose markers count, and nothing is added to it.
        """
        self._backend.encode_special_tokens = typed is None
        encoding = self._backend.encode(text, add_special_tokens=typed is None)
        ids, spans, words = [], [], []
        pieces = zip(encoding.ids, encoding.offsets, encoding.word_ids, strict=True)
        for token, (start, end), word in pieces:
            spelled = [token]
            if word is not None and token in self.special and token != self.unknown:
                is_text = typed is None or any(a < end and start < b for a, b in typed)
                spelled = self._spell(token) if is_text else spelled
            ids += spelled
            spans += [(0, 0) if word is None else _trim(text, start, end)] * len(spelled)
            words += [word] * len(spelled)
        return self._started(Encoded(ids, spans, words), chat=typed is not None)

    def unknowns(self, encoded: Encoded) -> list[int]:
        """The positions at which some of the text has become the unknown token."""
        pairs = enumerate(zip(encoded.ids, encoded.words, strict=True))
        return [i for i, (token, word) in pairs if token == self.unknown and word is not None]

    def marker_in(self, text: str) -> str:
        """The first of the model's special tokens that is typed out in `text`, or nothing."""
        found = self._markers.search(text)
        return found[0] if found else ""

    def pieces(self, ids: list[int]) -> list[str]:
        """The tokens as the vocabulary spells them, with `##` or `Ġ`."""
        return [self._backend.id_to_token(token) or "" for token in ids]

    def decode(self, ids: list[int]) -> str:
        """The tokens' text, less any special ones."""
        return self._backend.decode(ids)

    def vocabulary(self) -> list[str]:
        """Every token's text."""
        return self._backend.decode_batch([[i] for i in range(self._backend.get_vocab_size())])

    def continuations(self) -> list[str]:
        """The text that each of the model's tokens adds after a word, with any space before it."""
        word = self._backend.encode("a", add_special_tokens=False).ids
        size = min(self._backend.get_vocab_size(), self.size or self._backend.get_vocab_size())
        both = [word, *([*word, token] for token in range(size))]
        alone, *texts = self._backend.decode_batch(both, skip_special_tokens=False)
        return [text.removeprefix(alone) for text in texts]

    @cached_property
    def _backend(self) -> tokenizers.Tokenizer:
        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.no_truncation()
        return backend

    @cached_property
    def _markers(self) -> re.Pattern[str]:
        names = filter(str.strip, self.pieces(self.special))
        return re.compile("|".join(map(re.escape, names)))

    def _named(self, name: str) -> int | None:
        """The token that the vocabulary spells so, if the model knows it."""
        token = self._backend.token_to_id(name)
        return None if token is None or (self.size and token >= self.size) else token

    def _started(self, encoded: Encoded, chat: bool) -> Encoded:
        """The tokens with the start token that `start_token` asks for, once or not at all."""
        ids, spans, words, wanted = encoded.ids, encoded.spans, encoded.words, self.start_token
        # A chat template that opens with a marker has its start already.
        if wanted is None or (wanted is True and chat and set(ids[:1]) & set(self.special)):
            return encoded
        # Some chat templates open every turn with the start token, and then it must stay.
        if ids[:1] == [self.start] and (ids.count(ids[0]) == 1 if chat else words[0] is None):
            ids, spans, words = ids[1:], spans[1:], words[1:]
        first = self._named(wanted) if isinstance(wanted, str) else self.start if wanted else None
        if first is None or (chat and ids[:1] == [first]):
            return Encoded(ids, spans, words)
        return Encoded([first, *ids], [(0, 0), *spans], [None, *words])

    def _spell(self, token: int) -> list[int]:
        """A marker's letters as tokens. SentencePiece finds `<s>` even when told not to look."""
        (letters,) = self.pieces([token])
        return [piece.id for letter in letters for piece in self._backend.model.tokenize(letter)]


def _trim(text: str, start: int, end: int) -> tuple[int, int]:
    """A token's characters less the space. A bare space belongs to the word that it precedes."""
    if text[start:end].isalnum():
        return start, end
    if "\n" in text[start:end] and text[start:end].isspace():
        return start, start
    while start < len(text) and text[start].isspace():
        start += 1
    while end > start and text[end - 1].isspace():
        end -= 1
    return start, max(end, start + 1)
