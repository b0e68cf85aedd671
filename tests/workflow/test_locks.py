import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from probegrid.workflow.locks import take_over


@pytest.fixture
def lock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("locks", "probegrid/owners"):
        Path(".snakemake", folder).mkdir(parents=True)
    path = Path(".snakemake/locks/0.output.lock")
    path.touch()
    return path


def sign_in(host, pid, started):
    Path(f".snakemake/probegrid/owners/{host}-{pid}.json").write_text(
        json.dumps([host, pid, started])
    )


def dead_pid():
    with subprocess.Popen([sys.executable, "-c", ""]) as process:
        return process.pid


def parent():
    process = psutil.Process().parent()
    return process.pid, process.create_time() - psutil.boot_time()


def test_a_dead_owners_lock_is_cleared(lock):
    sign_in(socket.gethostname(), dead_pid(), 0)
    take_over()
    assert not lock.exists()


def test_a_reused_process_id_is_not_the_owner(lock):
    pid, started = parent()
    sign_in(socket.gethostname(), pid, started - 60)
    take_over()
    assert not lock.exists()


def test_one_live_owner_keeps_the_lock(lock):
    sign_in(socket.gethostname(), dead_pid(), 0)
    sign_in(socket.gethostname(), *parent())
    take_over()
    assert lock.exists()


def test_an_owner_on_another_host_keeps_the_lock(lock):
    sign_in("elsewhere", dead_pid(), 0)
    take_over()
    assert lock.exists()


def test_a_lock_with_no_known_owner_stays(lock):
    take_over()
    assert lock.exists()
