"""A sentence as a user's turn and the start of a reply, in a model's own chat template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from probegrid.errors import UserError
from probegrid.stimuli.joining import Span, join_cells
from probegrid.tokens.tokenizer import Tokenizer

# What stands for the system prompt and the user's turn in `Tokenizer.chats`.
SYSTEM, USER = "\ue000system\ue000", "\ue000user\ue000"


@dataclass(frozen=True)
class ChatTemplate:
    """A study's `chat`. `examples` has each exchange's two turns, and `reply` opens the reply."""

    reply_from: str = ""
    system: str | None = None
    examples: Sequence[tuple[str, str]] = ()
    reply: str = ""


def example_turns(count: int) -> list[tuple[str, str]]:
    """Returns what stands for the two turns of so many examples in `Tokenizer.chats`."""
    return [(f"\ue000question{n}\ue000", f"\ue000answer{n}\ue000") for n in range(count)]


def with_examples(template: str, count: int) -> str:
    """Returns a template of two examples, with its second repeated or removed to make `count`."""
    (_, first), second = example_turns(2)
    start, stop = (template.index(mark) + len(mark) for mark in (first, second[1]))
    later = (
        template[start:stop].replace(second[0], question).replace(second[1], answer)
        for question, answer in example_turns(count)[1:]
    )
    return template[:start] + "".join(later) + template[stop:]


def in_chat(
    text: str, cells: Sequence[Span], reply: int, chat: ChatTemplate, tokenizer: Tokenizer
) -> tuple[str, list[Span], list[Span]]:
    """The conversation, the span of each cell in it, and the spans that are not the template's.

    `cells` are spans of `text`, and those from the index `reply` on are the reply.
    """
    stop = max((end for _, end in cells[:reply]), default=0) if cells[reply:] else len(text)
    start = min((first for first, end in cells[reply:] if first < end), default=len(text))
    turns = {SYSTEM: chat.system or "", USER: text[:stop]}
    for marks, example in zip(example_turns(len(chat.examples)), chat.examples, strict=True):
        turns |= zip(marks, example, strict=True)
    whole, typed, user_at = "", [], 0
    for part in re.split("(\ue000\\w+\ue000)", _template(chat, tokenizer)):
        if part == USER:
            user_at = len(whole)
        if part in turns:
            typed.append((len(whole), len(whole) + len(turns[part])))
        whole += turns.get(part, part)
    rest = (
        join_cells([chat.reply, text[start:]])[0]
        if chat.reply.strip() == chat.reply
        else chat.reply + text[start:]
    )
    typed.append((len(whole), len(whole) + len(rest)))
    whole += rest
    shifts = [user_at] * reply + [len(whole) - len(text)] * (len(cells) - reply)
    moved = [(first + by, end + by) for (first, end), by in zip(cells, shifts, strict=True)]
    return whole, moved, typed


def _template(chat: ChatTemplate, tokenizer: Tokenizer) -> str:
    name = "plain" if chat.system is None else "system"
    if name not in tokenizer.chats:
        if tokenizer.chats and chat.system is not None:
            raise UserError(
                "`chat`: this model's template takes no system prompt. Remove `system`."
            )
        raise UserError(
            "`chat`: this model has no chat template for a user's turn and a reply. Choose its "
            "instruction-tuned version, or remove `chat`."
        )
    if not chat.examples:
        return tokenizer.chats[name]
    if f"{name} examples" not in tokenizer.chats:
        raise UserError(
            "`chat`: this model's template takes no earlier turns, or treats each in its own way. "
            "Put the `examples` into the prompts."
        )
    return with_examples(tokenizer.chats[f"{name} examples"], len(chat.examples))
