"""The stimuli of `kind: pairs`, from a template, a table, BLiMP or a treebank."""

from collections.abc import Mapping, Sequence

from probegrid.stimuli.generator.sampling import generate
from probegrid.stimuli.generator.template import load_template
from probegrid.stimuli.pairs.blimp import read_blimp
from probegrid.stimuli.pairs.checks import settle_pairs
from probegrid.stimuli.pairs.table import read_pairs
from probegrid.stimuli.records import PairTable
from probegrid.stimuli.source import Source
from probegrid.stimuli.treebanks.pairs import treebank_pairs


def build(
    source: Source,
    *,
    size: Mapping[str, int],
    seed: int,
    split_by: str | None,
    target: str,
    both_directions: bool | None,
    answers: str | Mapping[str, Sequence[str]] | None = None,
) -> PairTable:
    """A template is named by `source.corpus`. `answers`, if given, is checked against the pairs."""
    if source.corpus:
        table = generate(load_template(source.corpus), size, seed, split_by)
        split_by = None  # The generator has seen to it.
    elif "table" in source.files:
        table = read_pairs(source.files["table"])
    elif "blimp" in source.files:
        table = read_blimp(source.files["blimp"])
    else:
        table = treebank_pairs([source.files[role] for role in sorted(source.files)])
    return settle_pairs(
        table,
        source=str(source),
        target=target,
        answers=answers,
        size=size,
        split_by=split_by,
        seed=seed,
        both_directions=both_directions,
    )
