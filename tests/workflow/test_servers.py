"""A forked job is what a process of its own would be, and nothing outlives the run."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from in_process import planned
from probegrid.workflow.plan import all_stages
from probegrid.workflow.servers import _FORKABLE, _KINDS, _kind, _modules

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
TOY = """
import dataclasses, json, os, sys, time
from probegrid.errors import UserError
from probegrid.jobs.stage import Code, Output, Stage

def describe():
    import threadpoolctl
    torch = sys.modules.get("torch")
    pools = [own["num_threads"] for own in threadpoolctl.threadpool_info()]
    from huggingface_hub import is_offline_mode
    return {
        "parent": os.getppid(),
        "threads": sorted({*pools, *([torch.get_num_threads()] if torch else [])}),
        "sum": torch and float((torch.ones(300, 300) @ torch.ones(300, 300)).sum()),
        "note": os.environ.get("NOTE"),
        "offline": is_offline_mode(),
    }

@dataclasses.dataclass(frozen=True, kw_only=True)
class Toy(Stage, name="toy"):
    act: str
    code: Code
    told = Output("results/{act}")

    def run(self):
        self.draft(self.told).write_text(json.dumps(describe()))
        if self.act == "fail":
            raise UserError("it went wrong.")
        if self.act == "crash":
            os.kill(os.getpid(), 9)
        if self.act == "hang":
            print(os.getpid(), flush=True)
            time.sleep(300)
"""
IMPORTS = {"torch": "heavy", "thread": "threaded"}
# Stands for Snakemake: it starts the servers, and stays until its input is closed.
OWNER = f"""
import os, sys, toy
from probegrid.jobs import stage
from probegrid.workflow import job, servers
os.environ["PROBEGRID_OWNER"] = str(os.getpid())
acts = ["plain", "fail", "crash", "hang", "torch", "thread"]
jobs = [toy.Toy(act=a, code=stage.Code({IMPORTS}.get(a, "toy") + ":_", "")) for a in acts]
for own in jobs:
    job.write_spec(own)
    os.rename(job.spec_path(own), own.act + ".json")
print(servers.start_servers(jobs), flush=True)
sys.stdin.read()
"""


class Run:
    def __init__(self, folder):
        (folder / "toy.py").write_text(TOY)
        (folder / "heavy.py").write_text("import torch, huggingface_hub.constants")
        (folder / "threaded.py").write_text(
            "import threading, time\n"
            "threading.Thread(target=time.sleep, args=[300], daemon=True).start()"
        )
        self.folder = folder
        self.environment = os.environ | {"PYTHONPATH": f"{SCRIPTS}:{folder}", "HF_HUB_OFFLINE": "0"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.owner = self.python("-c", OWNER, **pipes)
        self.environment["PROBEGRID_SERVERS"] = self.owner.stdout.readline()
        (self.server,) = psutil.Process(self.owner.pid).children()

    def python(self, *arguments, env=(), **options):
        environment = self.environment | dict(env)
        return subprocess.Popen(
            [sys.executable, *arguments], cwd=self.folder, env=environment, **options
        )

    def start(self, act, **environment):
        arguments = "toy:Toy", f"{act}.json", f"{act}.log"
        return self.python(SCRIPTS / "run_job.py", *arguments, env=environment)

    def told(self, act, **environment):
        assert self.start(act, **environment).wait() == 0
        return json.loads((self.folder / "results" / act).read_text())

    def hang(self):
        """The `run_job.py` of a job that has started and stays, and the job's own process."""
        return self.start("hang"), psutil.Process(int(self.owner.stdout.readline()))


@pytest.fixture
def run(tmp_path):
    run = Run(tmp_path)
    with run.owner:
        yield run
    assert has_ended(run.server)


def has_ended(process):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_each_fork_has_its_own_threads_and_environment(run):
    for threads in (2, 1):
        told = run.told("torch", OMP_NUM_THREADS=str(threads), NOTE=f"{threads} $x")
        own = {"threads": [threads], "note": f"{threads} $x", "sum": 300**3, "offline": True}
        assert told == own | {"parent": run.server.pid}


def test_a_failure_or_a_crash_reaches_the_log_and_the_status_and_spares_the_server(run):
    assert [run.start(act).wait() for act in ("fail", "crash")] == [1, 137]
    assert (run.folder / "fail.log").read_text() == "ERROR toy fail: it went wrong.\n"
    assert "ERROR Toy: its process was killed" in (run.folder / "crash.log").read_text()
    assert run.told("plain")["parent"] == run.server.pid


def test_a_job_runs_alone_if_an_import_starts_a_thread_or_the_server_is_gone(run):
    assert run.told("thread")["parent"] == os.getpid()
    run.server.kill()
    assert has_ended(run.server)
    assert run.told("plain")["parent"] == os.getpid()


def test_no_library_of_the_drawing_jobs_starts_a_thread():
    code = f"import os, {', '.join(_KINDS['drawing'])}; print(len(os.listdir('/proc/self/task')))"
    threads = subprocess.check_output([sys.executable, "-c", code], env=os.environ | _FORKABLE)
    assert int(threads) == 1


def test_an_interrupt_or_a_kill_reaches_the_job(run):
    stand_in, job = run.hang()
    stand_in.send_signal(signal.SIGINT)
    assert stand_in.wait() == 130
    assert not list((run.folder / "results").iterdir())  # It had the time to clear its draft.
    for victim in ("stand-in", "owner"):
        stand_in, job = run.hang()
        (stand_in if victim == "stand-in" else run.owner).kill()
        assert has_ended(job)
        assert stand_in.wait() != 0


def test_only_the_stages_that_load_a_model_share_a_server_with_torch():
    kinds = {stage.name: _kind(stage) for stage in all_stages()}
    assert {kinds[name] for name in ("fetch_model", "extract", "sweep", "examples")} == {"model"}
    assert {kinds[name] for name in ("stimuli", "tokenise", "fit_probe", "verdicts")} == {"plain"}
    assert {kinds[name] for name in ("figure", "report")} == {"drawing"}


def test_a_server_imports_the_models_code_only_for_jobs_that_run_it(project, monkeypatch):
    monkeypatch.chdir(project.work)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(project.hub))
    files = planned(project.config).files
    names = (
        "_models/bert/tokenizer.json",
        "_models/bert/engine.json",
        "own/bert/activations/layer_1.h5",
    )
    jobs = [files[Path("results", name)].maker for name in names]
    assert ["transformers.modeling_utils" in _modules(job) for job in jobs] == [False, True, False]
    jobs[1].choice.path.write_text(json.dumps({"engine": "general", "weight_map": None}))
    assert "transformers.modeling_utils" in _modules(jobs[2])
