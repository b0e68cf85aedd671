"""The target's place in a sentence, which decides the tokens of any word that is put there."""

from dataclasses import dataclass

from probegrid.stimuli.joining import join_cells, leans
from probegrid.tokens.tokenizer import Tokenizer, UnalignedError
from probegrid.tokens.trials import Side


@dataclass(frozen=True)
class Slot:
    """Few enough are distinct that a long list of words can be spelled once for each.

    `lead` stands in for the text before the target: nothing, a word and a space, or the character
    that the target touches. `leaning` is true where it touches only because it is a clitic.
    """

    lead: str = "a "
    leaning: bool = False
    spacing: str = "natural"

    @classmethod
    def of(cls, side: Side, spacing: str = "natural") -> "Slot":
        """The slot of a twin's target, in a study with this `spacing`."""
        leaning = leans(side.text[len(side.lead) :])
        if side.lead.endswith(" "):
            return cls(spacing="spaces" if leaning else spacing)
        return cls(side.lead[-1:], leaning)

    def spell(self, word: str, tokenizer: Tokenizer) -> list[int]:
        """The word's tokens here; none if it has none of its own, or an unknown one."""
        # If the word makes one token with the character before it, a digit stands in for that.
        for lead in (self.lead, "0") if self.lead.isalpha() else (self.lead,):
            text = lead + word
            if self.leaning or (self.spacing == "natural" and leans(word)):
                text = join_cells([lead.strip(), word])[0]
            encoded = tokenizer.encode(text)
            try:
                positions = encoded.exactly(len(text) - len(word), len(text), word)
            except UnalignedError:
                continue
            tokens = [encoded.ids[position] for position in positions]
            return [] if tokenizer.unknown in tokens else tokens
        return []
