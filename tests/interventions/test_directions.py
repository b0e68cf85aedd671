"""Direction methods on a model that reads the label from one coordinate of the subject."""

import pytest
import torch

from probegrid.engines.batching import Batcher
from probegrid.interventions.das import swap_das
from probegrid.interventions.directions import swap_mean, swap_random
from probegrid.interventions.leace import leace
from probegrid.interventions.patching import Patcher
from probegrid.interventions.site import Site
from probegrid.interventions.states import LayerStates
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.trials import Side, Trial

WIDTH = 32


class Reader:
    """Coordinate 0 holds the label and is read. Coordinate 1 holds it more loudly, and is not."""

    blocks, causal, device = 1, False, torch.device("cpu")

    def __init__(self):
        self.table = 0.3 * torch.randn(50, WIDTH, generator=torch.Generator().manual_seed(0))
        self.table[:, :2] = (2.0 * (torch.arange(50) % 2) - 1)[:, None] * torch.tensor([1, 2])

    def states(self, ids, wanted=None):
        yield self.table[ids]

    def resume(self, patches):
        return 3 * patches.patched[:, 0, :1] * torch.tensor([-1, 1])


@pytest.fixture(scope="module")
def site():
    def side(word):
        return Side(word % 2, "", "", [word], [word % 2], [], {"SUBJ": [0]}, 49)

    engine = Reader()
    trials = [Trial(word, side(word), side(word ^ 1)) for word in range(48)]
    key = AnswerKey([[[0]], [[1]]], {t.item: [t.own.label, t.twin.label] for t in trials})
    patcher = Patcher(LayerStates(engine, 0), key, Batcher(engine.device))
    training = engine.table[:48], torch.arange(48) % 2
    return Site(["SUBJ"], 2, WIDTH, 0, lambda region: training, {}, trials, patcher)


def p_error(site, method):
    logs, _ = site.patcher.edited(site.training_trials, method(site))
    return logs[..., 1].exp().mean().item()


def test_meaningful_directions_flip_the_answer_and_a_random_one_does_not(site):
    assert p_error(site, swap_das) > 0.95
    assert p_error(site, swap_mean) > 0.95
    assert p_error(site, swap_random) < 0.1


def test_erasure_leaves_the_model_guessing(site):
    assert p_error(site, leace) == pytest.approx(0.5, abs=0.02)
