"""A model's tokenizer, and the alignment of its tokens with stretches of the text."""

from dataclasses import dataclass
from functools import cached_property

import tokenizers

from probegrid.tokens.json_file import JsonFile

# How long a sentence may be, whatever the model could take.
MAX_TOKENS = 2048


class UnalignedError(Exception):
    """An item has no tokens that can stand for it. The message is the reason for dropping it."""


@dataclass(frozen=True)
class Encoded:
    """A sentence's tokens, and each one's characters in it. [CLS] and the like have (0, 0)."""

    ids: list[int]
    spans: list[tuple[int, int]]

    def covering(self, start: int, end: int, name: str = "") -> list[int]:
        """The positions of the tokens that hold any of text[start:end], which is called `name`."""
        held = [i for i, span in enumerate(self.spans) if max(span[0], start) < min(span[1], end)]
        if not held:
            raise UnalignedError(f"{name} yields no token".strip())
        return held

    def exactly(self, start: int, end: int, name: str) -> list[int]:
        """As `covering`, but those tokens may hold nothing else."""
        held = self.covering(start, end, name)
        if any(self.spans[i][0] < start or self.spans[i][1] > end for i in held):
            raise UnalignedError(f"{name} shares a token with the text beside it")
        return held


@dataclass(frozen=True)
class Tokenizer(JsonFile):
    """`definition` is the `tokenizers` library's JSON, so using it needs no transformers.

    `mask` is None for a causal model, and `longest` the most tokens that a sentence may have.
    """

    definition: str
    mask: int | None
    unknown: int | None
    special: list[int]
    longest: int

    def check_length(self, tokens: int) -> None:
        """Raises `UnalignedError` if an input of that many tokens is too long."""
        if tokens > self.longest:
            raise UnalignedError(f"longer than the limit of {self.longest} tokens")

    def encode(self, text: str) -> Encoded:
        """The text's tokens, with the start and end tokens that the model's tokenizer adds."""
        encoding = self._backend.encode(text)
        encoded = Encoded([], [])
        pieces = zip(encoding.ids, encoding.offsets, encoding.sequence_ids, strict=True)
        for token, (start, end), sequence in pieces:
            added = sequence is None
            typed = not added and token in self.special and token != self.unknown
            spelled = self._spell(token) if typed else [token]
            encoded.ids.extend(spelled)
            encoded.spans.extend([(0, 0) if added else _trim(text, start, end)] * len(spelled))
        return encoded

    def pieces(self, ids: list[int]) -> list[str]:
        """The tokens as the vocabulary spells them, with `##` or `Ġ`."""
        return [self._backend.id_to_token(token) or "" for token in ids]

    def vocabulary(self) -> list[str]:
        """Every token's text."""
        return self._backend.decode_batch([[i] for i in range(self._backend.get_vocab_size())])

    @cached_property
    def _backend(self) -> tokenizers.Tokenizer:
        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # A literal [MASK] in a user's text stays text.
        return backend

    def _spell(self, token: int) -> list[int]:
        """SentencePiece finds `<s>` among its pieces even so; it is spelled out instead."""
        (letters,) = self.pieces([token])
        return [piece.id for letter in letters for piece in self._backend.model.tokenize(letter)]


def _trim(text: str, start: int, end: int) -> tuple[int, int]:
    """A token's characters less the space. A bare space belongs to the word that it precedes."""
    while start < len(text) and text[start].isspace():
        start += 1
    while end > start and text[end - 1].isspace():
        end -= 1
    return start, max(end, start + 1)
