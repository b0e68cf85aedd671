"""Workers side by side give the numbers of one, and leave the process as they found it."""

import threading
import time

import numpy as np
import pytest
import torch

from in_process import Study, table_of
from probegrid.behaviour.surprisal import token_surprisals
from probegrid.engines import crew
from probegrid.engines.crew import Crew
from probegrid.engines.tuned import TunedEngine
from probegrid.usage import CLOCK

PAIRS = table_of(
    "ART SUBJ VERB",
    *[
        (f"one: This|{noun}|feeds", f"many: These|{noun}s|feed")
        for noun in ("boy", "cat", "dog") * 3
    ],
)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_crew_gives_the_numbers_of_one_worker(tiny, tmp_path, monkeypatch, family):
    monkeypatch.setattr(crew, "_LEAST_TOKENS", 1)
    model, threads = tiny(family), set()
    study = Study(model, PAIRS, layers=[0, 2], both_directions=True)
    alone, shared = (TunedEngine(model.checked.blueprint) for _ in range(2))
    shared.crew, resume = Crew(2), shared.resume
    shared.resume = lambda copies: threads.add(threading.get_ident()) or resume(copies)
    found, expected = (study.by_engine(own, tmp_path) for own in (shared, alone))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)
    assert threads - {threading.get_ident()}

    sentences = [model.tokenizer.encode(f"The {'tall ' * n}boy") for n in range(8)]
    scored = (
        token_surprisals(own, sentences, "pll", model.tokenizer.mask) for own in (shared, alone)
    )
    np.testing.assert_allclose(*map(np.concatenate, scored), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("threads", "workers"), [(1, 1), (2, 2), (6, 3), (7, 1), (16, 4)])
def test_the_workers_share_the_threads_evenly(threads, workers):
    team, usual, later = Crew(threads), torch.get_num_threads(), []
    assert team.run([torch.get_num_threads] * workers) == [threads // workers] * workers
    thread = threading.Thread(target=lambda: later.append(torch.get_num_threads()))
    thread.start()
    thread.join()
    assert later == [usual] == [torch.get_num_threads()]


def test_a_small_or_uneven_batch_stays_whole():
    assert Crew(2).parts(slice(0, 8), 11) == [slice(0, 8)]
    assert Crew(2).parts(slice(0, 3), 500) == [slice(0, 3)]
    assert Crew(2).parts(slice(0, 2), 500) == [slice(0, 1), slice(1, 2)]


def test_an_error_is_raised_once_the_other_workers_have_ended():
    ended = []

    def fail():
        raise MemoryError

    with pytest.raises(MemoryError):
        Crew(2).run([fail, lambda: time.sleep(0.05) or ended.append(True)])
    assert ended


def test_workers_take_the_callers_mode_and_count_on_its_clock():
    before = CLOCK.seconds
    with torch.inference_mode():
        assert Crew(2).run([torch.is_inference_mode_enabled] * 2) == [True, True]
    assert CLOCK.seconds == before
    with CLOCK.mathematics():
        Crew(2).run([lambda: time.sleep(0.02)] * 2)
    assert CLOCK.seconds - before >= 0.02
