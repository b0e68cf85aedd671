"""Kills, damaged caches, full disks and failed models, on the real jobs."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time

import h5py
import numpy as np
import psutil
import pytest

from probegrid import api
from probegrid.errors import FULL_DISK_STATUS, UserError
from probegrid.workflow.folder import lock_owners

CACHE = "own/bert/activations/layer_0.h5"
SWEEP = "own/bert/sweeps/interchange/1.npz"
FIT = "own/bert/cells/linear/SUBJ/1.fit.tsv"
# The job says that it has started, and then stays until it is ended.
HANG = 'os.path.exists("hang") and (os.rename("hang", "hanging"), time.sleep(300)), job.run()'
# Prints how far the job is at each step, and kills it at the step given.
WATCH = """
import os
from probegrid.usage import Progress
steps = []
def update(self, done):
    steps.append(done)
    print(done, flush=True)
    if len(steps) == {}:
        os.kill(os.getpid(), 9)
Progress.update = update
"""


def steps(done):
    return [int(line) for line in done.stdout.split()]


def states(folder):
    found = []
    for path in sorted(folder.glob("*.h5")):
        with h5py.File(path) as file:
            found.append(file["states"][:])
        path.unlink()
    return np.stack(found)


def test_a_killed_extraction_goes_on_from_its_journal(project):
    project.config["batch_size"] = 8
    eager = "import probegrid.activations.extraction as e; e.SECONDS_BETWEEN_SAVES = 0"
    folder = (project.results / CACHE).parent
    whole = steps(project.run_alone(CACHE, eager + WATCH.format(0)))
    expected = states(folder)
    assert steps(project.run_alone(CACHE, eager + WATCH.format(4))) == whole[:4]
    assert not list(folder.glob("*.h5"))
    assert steps(project.run_alone(CACHE, eager + WATCH.format(0))) == whole[3:]
    assert np.array_equal(states(folder), expected)
    assert not list(folder.iterdir())


def test_a_killed_sweep_goes_on_from_its_journal(project):
    short = "import probegrid.interventions.sweep as s; s._ROUND = s._SMALLEST_ROUND = 5"
    path = project.results / SWEEP
    assert steps(project.run_alone(SWEEP, short + WATCH.format(0))) == [5, 10, 15, 18]
    expected = np.load(path)["after"]
    path.unlink()
    assert steps(project.run_alone(SWEEP, short + WATCH.format(2))) == [5, 10]
    assert not path.exists()
    assert steps(project.run_alone(SWEEP, short + WATCH.format(0))) == [15, 18]
    assert np.array_equal(np.load(path)["after"], expected)


@pytest.mark.parametrize("fault", ["OSError(28, 'No space left on device')", "KeyboardInterrupt"])
def test_a_failed_codelength_keeps_its_progress(project, fault):
    cell = "tags/bert/cells/linear/word/1.codelength.tsv"
    expected = (project.results / cell).read_bytes()
    (project.results / cell).unlink()
    failing = WATCH.format(2).replace("os.kill(os.getpid(), 9)", f"raise {fault}")
    failed = project.run_alone(cell, failing)
    assert (steps(failed), "Traceback" in failed.stderr) == ([1, 2], False)
    assert steps(project.run_alone(cell, WATCH.format(0))) == [3]
    assert (project.results / cell).read_bytes() == expected


def test_progress_made_under_another_key_is_thrown_away(project):
    scratch = project.results / "own/bert/.probes.tsv.partial"
    scratch.mkdir()
    (scratch / "another key").touch()
    look = "type(maker).run = lambda job: print(*job.scratch.iterdir())"
    done = project.run_alone("own/bert/probes.tsv", look)
    assert re.fullmatch(r"\S+/[0-9a-f]{32}\n", done.stdout)


def test_a_live_run_keeps_its_lock_and_a_killed_one_loses_it(project):
    table = project.results / "scores.tsv"
    expected, hang = table.read_bytes(), project.work / "hang"
    table.unlink()
    project.edit(project.code / "scripts/probegrid/workflow/job.py", "job.run()", HANG)
    hang.touch()
    command = project.command("results/scores.tsv")
    with subprocess.Popen(command, env=project.environment, stderr=subprocess.DEVNULL) as owner:
        while hang.exists():
            assert owner.poll() is None
            time.sleep(0.05)
        # The job, its server and its `run_job.py`.
        processes = psutil.Process(owner.pid).children(recursive=True)
        try:
            for _ in range(2):  # A run that is refused leaves the lock as it is.
                refusal = project.run("results/scores.tsv", fails=True)
                assert "another run is making the results of the summary" in refusal
        finally:
            owner.send_signal(signal.SIGKILL)
    # The scheduler must not poll, which it does with timers.
    project.edit(
        project.code / "Snakefile", "import sys", "import sys, threading\ndel threading.Timer"
    )
    assert project.jobs(project.run("results/scores.tsv")) == {"gather"}
    assert table.read_bytes() == expected
    assert len(processes) >= 3
    assert not any(is_running(process.pid) for process in processes)


def test_a_terminal_has_one_line_of_progress_and_an_interrupt_leaves_nothing(project):
    (project.results / "scores.tsv").unlink()
    project.edit(project.code / "scripts/probegrid/workflow/job.py", "job.run()", HANG)
    (project.work / "hang").touch()
    project.use_display()
    terminal, end = os.openpty()
    options = {"env": project.environment | {"TERM": "xterm"}, "start_new_session": True}
    with subprocess.Popen(project.command(), stdout=end, stderr=end, **options) as owner:
        os.close(end)
        screen = b""
        while (project.work / "hang").exists():
            screen += os.read(terminal, 4096)
        processes = psutil.Process(owner.pid).children(recursive=True)
        os.killpg(owner.pid, signal.SIGINT)
        while b"from here" not in screen:
            screen += os.read(terminal, 4096)
    os.close(terminal)
    drawn, _, closing = screen.decode().partition("Snakemake's log is")
    assert "\n" not in drawn
    assert set(map(str.strip, drawn.split("\r"))) == {"", f"|{'':20}|", f"|{'':20}|   0%  gather"}
    assert closing.splitlines()[1:] == ["The run was stopped. Run it again to go on from here."]
    assert owner.returncode == 1
    assert not any(is_running(process.pid) for process in processes)


def is_running(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_a_run_names_damaged_files_makes_them_again_and_keeps_an_edited_table(project):
    cache, table = "own/bert/activations/layer_1.h5", "own/bert/probes.tsv"
    expected = (project.results / table).read_bytes()
    os.truncate(project.results / cache, (project.results / cache).stat().st_size // 2)
    (project.results / table).write_bytes(expected + b"A note.\n")
    screen = project.run()
    assert project.jobs(screen) == {"extract own/bert", "join own/bert/probes"}
    for path in (cache, table):
        assert f"results/{path} is damaged or was edited, so it is made again." in screen
    assert (project.results / table).read_bytes() == expected
    assert (project.results / "_outdated" / table).read_bytes() == expected + b"A note.\n"


def test_a_refused_run_changes_nothing_and_an_idle_one_records_its_plan(project):
    def listed():
        files = (path for path in project.results.rglob("*") if path.is_file())
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}

    (project.results / "scores.tsv").touch()
    before, project.own["seed"] = listed(), 5
    with contextlib.chdir(project.work):
        held = lock_owners(["study own", "summary"])
        assert "another run is making" in project.run("results/scores.tsv", fails=True)
        assert listed() == before
        # This one is not refused, but the study that it would make stale is being made.
        assert "Nothing to be done" in project.run("results/tags/bert/probes.tsv")
        assert len(api.load_scores())
        for lock in held:
            lock.release()
        project.run("results/tags/bert/probes.tsv", "--quiet", "all")
        with pytest.raises(UserError, match="is stale"):
            api.load_scores()


def test_a_disk_that_fills_is_named_though_no_log_can_be_written(project):
    (project.results / "scores.tsv").unlink()
    full = 'logging.disable(), open("/dev/full", "wb", buffering=0).write(b"1")'
    project.edit(project.code / "scripts/probegrid/workflow/job.py", "job.run()", full)
    project.use_display()
    last = project.run("results/scores.tsv", fails=True).splitlines()[-1]
    assert last.startswith(f"Error: the disk that holds {project.results} is full.")


def test_the_findings_close_a_run_in_another_folder(project):
    project.use_display()
    options = {"cwd": project.code, "env": project.environment, "text": True}
    assert "own, on bert:\n  No cell" in subprocess.check_output(project.command(), **options)


@pytest.mark.parametrize("other", [CACHE, "made/bert/activations/layer_1.h5"])
def test_a_foreign_cache_is_named_and_never_read(project, other):
    shutil.copy(project.results / other, project.results / "own/bert/activations/layer_1.h5")
    (project.results / FIT).unlink()
    done = project.run_alone(FIT)
    assert "layer_1.h5 is damaged or was edited" in done.stderr
    assert done.returncode == 1
    assert not (project.results / FIT).exists()


def test_extraction_stops_with_its_estimate_if_the_disk_is_too_small(project):
    folder = (project.results / CACHE).parent
    needed = states(folder).nbytes
    small = "import shutil, types\nshutil.disk_usage = lambda _: types.SimpleNamespace(free={})"
    done = project.run_alone(CACHE, small.format(needed - 1))
    assert re.search(r"need [\d.]+ .B, and [\d.]+ .B are free.*float16", done.stderr)
    assert done.returncode == 1
    assert not list(folder.iterdir())


@pytest.mark.parametrize(("output", "limit"), [(CACHE, 40_000), ("own/bert/items.tsv.gz", 300)])
def test_a_full_disk_leaves_nothing_that_looks_whole(project, output, limit):
    path = project.results / output
    for own in path.parent.glob("*" + path.suffix):
        own.unlink()
    before = set(path.parent.iterdir())
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    done = project.run_alone(output, "import sys; sys.dont_write_bytecode = True\n" + full)
    assert "is full. Free some space" in done.stderr
    assert "Traceback" not in done.stderr
    assert done.returncode == FULL_DISK_STATUS
    assert set(path.parent.iterdir()) == before


def test_one_failed_model_costs_the_others_nothing_and_its_cause_is_on_the_screen(project):
    shutil.copytree(project.work / "bert", project.work / "broken")
    (project.work / "broken/tokenizer.json").write_text("{")
    project.made["models"].insert(0, "./broken")
    project.made["linear"] = {"C": 0.5}
    tables = [f"results/made/{model}/probes.tsv" for model in ("broken", "gpt2")]
    screen = project.run("--keep-going", *tables, fails=True)
    assert [(project.work / table).exists() for table in tables] == [False, True]
    assert project.is_done(tables[1])
    assert "Error in fetch_model broken: Model broken cannot be loaded" in screen
    assert "Traceback" not in screen
