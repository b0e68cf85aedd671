"""Direction methods, on a model that reads the label from one coordinate and on real engines."""

import numpy as np
import pytest
import torch

from in_process import ORIGIN, Model, Study, table_of, write_caches
from probegrid.activations.cache import open_cache
from probegrid.activations.extraction import fill_caches
from probegrid.config.schema import Linear
from probegrid.engines.copies import rewritten
from probegrid.engines.engine import Engine
from probegrid.interventions.fitting import Training, fit_patches
from probegrid.interventions.sweep import Task, run_baseline, run_sweep
from probegrid.methods import directions
from probegrid.methods.directions import swap_das, swap_mean, swap_probe, swap_random
from probegrid.methods.leace import leace
from probegrid.probes import linear
from probegrid.probes.probe import Examples, ProbeTraining
from probegrid.sites import Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.trials import Prompt, Trial
from tiny_models import WIDTH, save_tiny_model

SITE = Site("SUBJ", 0)


class Reader(Engine):
    """Coordinate 0 holds the label and is read. Coordinate 1 holds it more loudly, and is not."""

    def __init__(self):
        super().__init__(1, False, torch.device("cpu"))
        self.table = 0.3 * torch.randn(50, WIDTH, generator=torch.Generator().manual_seed(0))
        self.table[:, :2] = (2.0 * (torch.arange(50) % 2) - 1)[:, None] * torch.tensor([1, 2])

    def states(self, ids, wanted=None, lead=None):
        yield from [self.table[ids]] * 2

    def resume(self, copies):
        states = rewritten(copies.clean[copies.source].flatten(0, 1), copies.rewrites)
        return 3 * states[:: copies.ids.shape[1], :1] * torch.tensor([-1, 1])

    def observe(self, copies, points):
        raise NotImplementedError

    predictions = observe


@pytest.fixture
def training(tmp_path):
    def side(word):
        return Prompt(word % 2, "", "", [word], [word % 2], [], {"SUBJ": [0]}, 49)

    engine, items, rows = Reader(), Items(["a", "b"]), LayoutBuilder(["SUBJ"])
    trials = [Trial(word, side(word), side(word ^ 1)) for word in range(48)]
    for word in range(48):
        items.add(str(word), "", word % 2, "train", {})
        rows.keep([word], "SUBJ", [0], word)
    key = AnswerKey([[[0]], [[1]]], {t.item: [t.own.label, t.twin.label] for t in trials})
    path, probe = tmp_path / "cache.h5", tmp_path / "probe.npz"
    paths = [path, tmp_path / "last.h5"]
    fill_caches(engine, rows.finish(), items, paths, WIDTH, "float32", ORIGIN, tmp_path / "done")
    with open_cache(path) as cache:
        yield Training(
            Task(engine, trials, key), items, {SITE.whole: cache}, {SITE: probe}, site=SITE
        )


def log_p_error(training, method, site=SITE):
    task, treatments = training.task, {site: (fit_patches(method, [site], training)[0][site],)}
    return run_sweep(task, treatments, run_baseline(task).before).after[0, :, 1]


def p_error(training, method):
    return np.exp(log_p_error(training, method)).mean()


def test_meaningful_directions_flip_the_answer_and_a_random_one_does_not(training):
    assert p_error(training, swap_das) > 0.95
    assert p_error(training, swap_mean) > 0.95
    assert p_error(training, swap_random) < 0.1


def test_erasure_leaves_the_model_guessing(training):
    assert p_error(training, leace) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(("coordinate", "flipped"), [(0, 1), (1, 0)])
def test_a_probes_direction_flips_the_answer_only_if_the_model_reads_it(
    training, coordinate, flipped
):
    states, labels = training.values, training.labels
    seen = Examples((states * torch.eye(WIDTH)[coordinate]).numpy(), labels.numpy(), np.arange(48))
    linear.fit(ProbeTraining(seen, seen[:0], 2, Linear(), 0)).save(training.probes[SITE])
    assert p_error(training, swap_probe) == pytest.approx(flipped, abs=0.01)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_das_learns_the_same_through_both_engines(tmp_path, monkeypatch, family):
    monkeypatch.setattr(directions, "STEPS", 30)
    words = ["The", "boy", "boys", "cat", "cats", "is", "are"]
    model = Model(save_tiny_model(tmp_path / family, family, words=words))
    pairs = [(f"a: The|{noun}|is", f"b: The|{noun}s|are") for noun in ("boy", "cat")]
    study = Study(model, table_of("ART SUBJ VERB", *pairs), both_directions=True)
    learnt = []
    for engine in model.engines().values():
        with open_cache(write_caches(tmp_path, engine, study.tokenised, WIDTH)[0]) as cache:
            task = Task(engine, study.trials, study.key)
            training = Training(task, study.tokenised.items, {Site.at(0): cache}, {}, 0)
            learnt.append(log_p_error(training, swap_das))
            # The random direction is where the search starts.
            assert learnt[-1].mean() > log_p_error(training, swap_random).mean() + 0.01
    np.testing.assert_allclose(*learnt, atol=1e-3)
