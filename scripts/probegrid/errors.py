"""The one exception that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A fault that the user can mend. It is shown without a traceback.

    Its message names the file, the row or key, the cause and the fix.
    """


def choose(name: str, choices: Iterable[str]) -> str:
    """The advice for an unknown name: the nearest of `choices`, or else all of them."""
    choices = list(choices)
    close = get_close_matches(name.lower(), [choice.lower() for choice in choices], 1)
    meant = [choice for choice in choices if choice.lower() in close]
    return f"Did you mean `{meant[0]}`?" if meant else f"Choose from {', '.join(choices)}."
