"""From stretches of text to token positions, or the reason why that cannot be done."""

from probegrid.tokens.tokenizer import Encoded, Tokenizer


class UnalignedError(Exception):
    """Its message is the reason for dropping the item."""


def encode_whole(tokenizer: Tokenizer, text: str) -> Encoded:
    encoded = tokenizer.encode(text)
    if len(encoded.ids) > tokenizer.longest:
        raise too_long(tokenizer)
    return encoded


def too_long(tokenizer: Tokenizer) -> UnalignedError:
    return UnalignedError(f"longer than the limit of {tokenizer.longest} tokens")


def tokens_of(encoded: Encoded, start: int, end: int, name: str) -> list[int]:
    """The positions that hold text[start:end] and nothing else."""
    positions = encoded.covering(start, end)
    if not positions:
        raise UnalignedError(f"{name} yields no token")
    if encoded.straddles(start, end):
        raise UnalignedError(f"{name} shares a token with the text beside it")
    return positions
