"""A model's tokenizer, and the alignment of its tokens with stretches of the text."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from probegrid.tokens.limits import MAX_TOKENS


@dataclass(frozen=True)
class Encoded:
    """A sentence's tokens. `spans` has each one's characters, and None for [CLS] and the like."""

    ids: list[int]
    spans: list[tuple[int, int] | None]

    def covering(self, start: int, end: int) -> list[int]:
        """The positions of the tokens that hold any of text[start:end]."""
        return [
            position
            for position, span in enumerate(self.spans)
            if span and max(span[0], start) < min(span[1], end)
        ]

    def straddles(self, start: int, end: int) -> bool:
        """Whether a token holds text from both inside and outside text[start:end]."""
        spans = [self.spans[position] for position in self.covering(start, end)]
        return any(span and (span[0] < start or span[1] > end) for span in spans)


@dataclass(frozen=True)
class Tokenizer:
    """`definition` is the `tokenizers` library's JSON, so using it needs no transformers.

    `mask` is None for a causal model, and `limit` is the most tokens that the model takes.
    """

    definition: str
    mask: int | None
    unknown: int | None
    special: list[int]
    limit: int

    @classmethod
    def load(cls, path: Path) -> "Tokenizer":
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @property
    def longest(self) -> int:
        return min(self.limit, MAX_TOKENS)

    def encode(self, text: str) -> Encoded:
        """With the start and end tokens that the model's own tokenizer adds, and no others."""
        encoding = self._backend.encode(text)
        encoded = Encoded([], [])
        pieces = zip(encoding.ids, encoding.offsets, encoding.sequence_ids, strict=True)
        for token, (start, end), sequence in pieces:
            if sequence is None:
                encoded.ids.append(token)
                encoded.spans.append(None)
                continue
            spelled = self._spell(token) if token in self._markers else [token]
            encoded.ids.extend(spelled)
            encoded.spans.extend([_without_space(text, start, end)] * len(spelled))
        return encoded

    def pieces(self, ids: list[int]) -> list[str]:
        """The tokens as the vocabulary spells them, with `##` or `Ġ`."""
        return [self._backend.id_to_token(token) for token in ids]

    def vocabulary(self) -> list[str]:
        """Every token's text."""
        return self._backend.decode_batch([[i] for i in range(self._backend.get_vocab_size())])

    @cached_property
    def _backend(self) -> Any:
        backend = tokenizers.Tokenizer.from_str(self.definition)
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # A literal [MASK] in a user's text stays text.
        return backend

    @cached_property
    def _markers(self) -> frozenset[int]:
        return frozenset(self.special) - {self.unknown}

    def _spell(self, token: int) -> list[int]:
        """SentencePiece finds `<s>` among its pieces even so; it is spelled out instead."""
        model = self._backend.model
        text = self._backend.id_to_token(token)
        return [piece.id for character in text for piece in model.tokenize(character)]


def _without_space(text: str, start: int, end: int) -> tuple[int, int]:
    """A token's characters less the space. A bare space belongs to the word that it precedes."""
    while start < len(text) and text[start].isspace():
        start += 1
    while end > start and text[end - 1].isspace():
        end -= 1
    return start, max(end, start + 1)
