"""The share done and the time left, on jobs whose times are known."""

import io
import logging
from types import SimpleNamespace

import pytest

from probegrid import usage
from probegrid.cli.display import Display
from probegrid.cli.forecast import Forecast, Work
from probegrid.jobs.events import EventFile
from probegrid.jobs.stage import Needs


def job(name, flops, local=False):
    needs = Needs(flops=flops, runs_model=name == "sweep")
    place = {"study": "s", "model": "m"}
    return SimpleNamespace(name=name, needs=needs, local=local, place=place, declared={})


def test_the_time_left_follows_each_stages_own_pace_on_two_cores():
    """Two probes took 10 s side by side. Two of four sweeps are half done after 100 s more."""
    jobs = [job("fit_probe", 2e13)] * 4 + [job("sweep", 1e12)] * 4
    forecast = Forecast(dict(enumerate(jobs)), started=0)
    assert (forecast.share(), forecast.seconds_left(1), forecast.stage()) == (0, None, "")
    for number, start, end, done in [
        (0, 0, 10, 1),
        (1, 0, 10, 1),
        (4, 10, 110, 0.5),
        (5, 10, 110, 0.5),
    ]:
        forecast.work[number] = Work(threads=1, started=start)
        forecast.advance(number, done, end)
    assert forecast.share() == pytest.approx(3 / 8)
    assert forecast.stage() == "sweep 1 of 4, m"
    assert forecast.seconds_left(110) == pytest.approx(100 + 200 + 10)
    assert forecast.seconds_left(140) == pytest.approx(70 + 200 + 10)


def test_a_slow_download_says_nothing_of_the_pace():
    forecast = Forecast({0: job("fetch_model", 1e14, local=True), 1: job("sweep", 1e11)}, 0)
    forecast.work[0] = Work(threads=1, started=0)
    forecast.advance(0, 1, 900)
    assert forecast.share() < 0.2
    assert forecast.seconds_left(900) is None


def test_a_jobs_own_progress_and_warnings_reach_the_display(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(usage, "_SECONDS_BETWEEN_REPORTS", 0)
    log, screen, logger = tmp_path / "sweep.log", io.StringIO(), logging.getLogger()
    logger.addHandler(events := EventFile(log, "sweep s m"))
    with caplog.at_level("INFO"):
        logging.warning("100% is: much")
        usage.Progress(2000, "items").update(1500)
        logging.warning("100% is: much")
    logger.removeHandler(events)
    events.close()
    display = Display(screen, {7: job("sweep", 1e12)})
    display.start(7, 1, log)
    display._read(7)
    display.close()
    assert display._forecast.share() == 0.75
    assert screen.getvalue() == "  0%  sweep, m\nWarning for results/s/m: 100% is: much\n"


def test_a_phases_progress_is_its_part_of_the_jobs(caplog, monkeypatch):
    monkeypatch.setattr(usage, "_SECONDS_BETWEEN_REPORTS", 0)
    caplog.set_level("INFO")
    with usage.phase(1, [1, 2, 1]):
        usage.Progress(4, "items").update(3)
    usage.Progress(4, "items").update(3)
    assert [record.done for record in caplog.records] == [0.25, 0.625, 0.75]
