"""How each verdict looks, in the figures and in the report."""

from typing import NamedTuple

from probegrid.verdicts.table import ENCODED_UNUSED, NOT_ENCODED, NOT_TESTED, UNDECIDED, USED


class VerdictLook(NamedTuple):
    """The sign tells the verdicts apart in grey print."""

    name: str
    colour: str
    sign: str
    ink: str = "black"


VERDICT_LOOKS = {
    USED: VerdictLook("used", "#B84A00", "●", "white"),
    ENCODED_UNUSED: VerdictLook("encoded, unused", "#8CCBF0", "○"),
    NOT_ENCODED: VerdictLook("not encoded", "#BBBBBB", "×"),
    UNDECIDED: VerdictLook("undecided", "#FFF1B8", "?"),
    NOT_TESTED: VerdictLook("not tested", "#F4F4F4", "–"),
}
EFFECT_LABELS = {
    "error_share": "Change in error share",
    "surprisal_change": "Change in surprisal (bits)",
}
