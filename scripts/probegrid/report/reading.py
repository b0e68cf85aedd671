"""A reading study's findings and its table."""

from collections.abc import Iterator, Sequence

from probegrid.behaviour.times import GAIN, SLOPE
from probegrid.report.findings import estimate
from probegrid.report.tables import Table
from probegrid.scores.tidy import Score
from probegrid.sites import NO_LAYER
from probegrid.verdicts.claims import ABOVE, Claim


def reading_findings(model: str, scores: Sequence[Score], claims: Sequence[Claim]) -> Iterator[str]:
    """Sentences on whether surprisal predicts the times, by how much, and in which layer best."""
    if not scores:
        yield f"words.tsv.gz has each word's surprisal under {model}. No times were fitted."
        return
    output = {score.metric: score for score in scores if score.layer is None}
    shown = any(claim.shown == ABOVE for claim in claims if claim.layer == NO_LAYER)
    yield (
        f"The surprisal of {model} is {'' if shown else 'not '}shown to predict reading times "
        f"beyond length and frequency: the gain is {estimate(output[GAIN], 4)} nats a word, over "
        f"{output[GAIN].n:,} words."
    )
    yield f"A bit costs {estimate(output[SLOPE])} ms, summed over the word and the next three."
    if layers := [s for s in scores if s.metric == GAIN and s.layer is not None]:
        best = max(layers, key=lambda score: score.value)
        yield f"By the logit lens, the gain is largest in layer {best.layer}: {estimate(best, 4)}."


def regressions(scores: Sequence[Score]) -> Iterator[Table]:
    """The gain and the slope, for the output and for each layer."""
    found = {(score.layer, score.metric): score for score in scores}
    rows = [
        [
            "Output" if layer is None else f"Layer {layer}",
            estimate(gain, 4),
            estimate(found[layer, SLOPE]),
        ]
        for (layer, metric), gain in found.items()
        if metric == GAIN
    ]
    header = ["Surprisal from", "Gain (nats a word)", "ms a bit"]
    note = "The gain is in the log-likelihood of held-out words' times."
    yield from [Table("Reading times", note, 1, [header, *rows])] if rows else ()
