"""Gradients of a measure of the answers, for attribution and for integrated gradients."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from probegrid.engines.copies import Batch, Copies, Rewrite, attending
from probegrid.engines.engine import NOTHING_STORED, Engine, Stored
from probegrid.engines.passes import Pass, Questions
from probegrid.engines.treatments import Patch, Treatment
from probegrid.sites import SCORE, Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.trials import Trial

T = TypeVar("T")
# From the outcomes [..., trial, column] of some trials to a number [..., trial] for each.
Measure = Callable[[Tensor, Sequence[Trial]], Tensor]
# Runs passes of one length. It returns their logits [step × pass, vocabulary], and a function that
# takes the result from the sum of their measures.
Forward = Callable[[Sequence[Pass]], tuple[Tensor, Callable[[Tensor], T]]]
# The untouched values of so many sites, and the twin's, weigh about as much as a running copy.
_SITES = 8
# A backward pass keeps every block's workings. A batch may have those of so many blocks, each
# with as many tokens as a batch without gradients has.
KEPT_BLOCKS = 6


def log_odds(outcomes: Tensor, trials: Sequence[Trial] = ()) -> Tensor:
    """Returns log P(wrong) − log P(right) or, with no wrong answer, −log P(right)."""
    return outcomes[..., 1].nan_to_num(neginf=0) - outcomes[..., 0]


def differentiated(
    engine: Engine,
    questions: Questions,
    measure: Callable[[Tensor], Tensor],
    forward: Forward[T],
    steps: int,
    copies: float,
) -> Iterator[tuple[slice, T]]:
    """Yields each batch's span of passes, and its result from the steps' mean `measure`."""
    passes, lengths = questions.passes, [len(p.ids) for p in questions.passes]
    table = torch.zeros(steps, len(passes), questions.width, device=engine.device)

    def read(span: slice, logits: Tensor) -> Tensor:
        at = torch.arange(span.start, span.stop, device=engine.device).repeat(steps)
        return questions.read(logits, at).unflatten(0, (steps, -1))

    @torch.no_grad()
    def look(span: slice) -> None:
        table[:, span] = read(span, forward(passes[span])[0])

    @torch.enable_grad()
    def work(span: slice) -> T:
        logits, finish = forward(passes[span])
        parts = table[:, : span.start], read(span, logits), table[:, span.stop :]
        return finish(measure(questions.combine(torch.cat(parts, 1))).sum() / steps)

    if questions.several.any():  # A pass's weight in its answer depends on the other passes.
        list(engine.batches(lengths, look, copies))
    return engine.batches(lengths, work, copies)


def slopes_of(total: Tensor, leaves: Sequence[Tensor]) -> list[Tensor]:
    """Returns the gradient of `total` at each of the `leaves`."""
    return list(torch.autograd.grad(total, leaves, materialize_grads=True))


def site_slopes(
    engine: Engine,
    batch: Batch,
    sites: Sequence[Site],
    changed: Tensor,
    start: Sequence[Rewrite] = (),
    steps: int = 1,
) -> tuple[Tensor, Callable[[Tensor], dict[Site, Tensor]]]:
    """A `Forward` whose result is each site's gradient [token, width], summed over the steps.

    It is taken only at the tokens that those `changed` [sentence, token] can reach. Each step is a
    copy of the batch, in which the rewrites of `start` apply.
    """
    live = attending(changed, engine.causal).flatten().nonzero()[:, 0]
    copy = torch.arange(steps, device=engine.device)[:, None]
    places, layer = (live + copy * changed.numel()).flatten(), min(site.start for site in sites)
    layer = min([layer, *(rewrite.site.layer for rewrite in start)])
    zeros = [torch.zeros_like(batch.own[s].flatten(0, 1)[live]).requires_grad_() for s in sites]
    nudges = [
        Rewrite(site, places, zero.repeat(steps, 1), torch.add)
        for site, zero in zip(sites, zeros, strict=True)
    ]
    source = torch.arange(len(changed), device=engine.device).repeat(steps)
    clean = batch.own[Site.at(layer)]

    def finish(total: Tensor) -> dict[Site, Tensor]:
        return {
            site: slope.new_zeros(changed.numel(), slope.shape[1]).index_copy_(0, live, slope)
            for site, slope in zip(sites, slopes_of(total, zeros), strict=True)
        }

    copies = Copies(layer, batch.ids, clean, batch.read, source, [*start, *nudges], lead=batch.lead)
    return engine.resume(copies), finish


@torch.inference_mode(False)
@torch.no_grad()
def attributed(
    engine: Engine,
    trials: Sequence[Trial],
    key: AnswerKey,
    treatments: Sequence[Treatment],
    stored: Stored = NOTHING_STORED,
) -> Tensor:
    """Returns the first-order change [treatment, trial] of `log_odds`.

    It takes one forward and one backward pass for all treatments (Syed, Rager and Conmy 2023), and
    an engine with gradients.
    """
    patches: list[Patch] = [patch for treatment in treatments for patch in treatment]
    if any(p.receivers is not None or p.site.component == SCORE for p in patches):
        raise ValueError("Paths and cuts have no first-order estimate.")
    questions, needed = Questions(trials, key, engine.device), engine.needs(treatments)
    sites = list(dict.fromkeys(patch.site.whole for patch in patches))

    def forward(passes: Sequence[Pass]) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        batch = engine.batch(passes, needed, stored, first=min(engine.reaches(passes, patches)))
        logits, slopes_at = site_slopes(engine, batch, sites, batch.ids >= 0)

        def finish(total: Tensor) -> Tensor:
            slopes, length = slopes_at(total), batch.ids.shape[1]
            estimates = torch.zeros(len(treatments), len(passes), device=engine.device)
            for index, treatment in enumerate(treatments):
                for r in map(batch.rewrite, treatment):
                    each_token = (batch.change(r) * slopes[r.site][r.places, r.columns]).sum(-1)
                    estimates[index].index_add_(0, r.places // length, each_token)
            return estimates

        return logits, finish

    copies = max(engine.blocks // 2, len(needed[None]) // _SITES, 1)
    share = engine.share_computed(questions.passes, engine.reaches(questions.passes, patches))
    found = differentiated(engine, questions, log_odds, forward, 1, copies * share)
    return questions.by_trial(torch.cat([estimates for _, estimates in found], 1))
