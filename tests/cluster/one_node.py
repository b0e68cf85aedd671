"""A real Slurm of one node, on loopback, for as long as a `with` block lasts."""

import contextlib
import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

# Snakemake's executor drops SLURM_CONF, so the config must be where Slurm looks by itself.
CONFIG = Path("/etc/slurm/slurm.conf")
_OTHER_CONFIGS = (Path("/run/slurm/conf/slurm.conf"), Path("/etc/slurm-llnl/slurm.conf"))
_PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
_SETTINGS = """\
# Written by probegrid's `make test-cluster`, which deletes it when it ends.
ClusterName=probegrid
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName={host} NodeAddr={address} CPUs=4 RealMemory=32000
PartitionName=test Nodes={host} Default=YES
"""


@contextlib.contextmanager
def one_node_slurm(folder, config=CONFIG):
    """The daemons keep their key, state and logs in `folder`."""
    _check_machine(config)
    host = socket.gethostname().partition(".")[0]
    settings = _SETTINGS.format(host=host, address=_address(), ports=_free_ports(), folder=folder)
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    munge = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]

    with contextlib.ExitStack() as stack:
        with config.open("x") as file:
            stack.callback(config.unlink)
            file.write(settings)
        stack.enter_context(_daemon(folder, "munged", "--foreground", "--force", *munge))
        _wait(folder, (folder / "munge.socket").exists)
        stack.enter_context(_daemon(folder, "slurmctld", "-D"))
        stack.enter_context(_daemon(folder, "slurmd", "-D"))
        _wait(folder, lambda: ask("sinfo", "--format=%T") == ["idle"])
        stack.callback(_cancel_jobs, folder)
        yield


def ask(program, *options):
    """The lines that a Slurm client prints."""
    done = subprocess.run([program, "--noheader", *options], capture_output=True, text=True)
    return done.stdout.splitlines()


def _check_machine(config):
    found = [str(path) for path in (config, *_OTHER_CONFIGS) if os.path.lexists(path)]
    found += [name for name in ("SLURM_CONF", "SLURM_CONF_SERVER") if name in os.environ]
    if found:
        sys.exit(f"Slurm is already set up here ({found[0]}). Use a machine without it.")
    if not all(map(shutil.which, _PROGRAMS)) or os.geteuid() != 0:
        sys.exit("Run this as root, after: apt-get install slurmctld slurmd slurm-client munge")


def _address():
    """Slurm listens on the address of the host's name."""
    with contextlib.suppress(OSError):
        if ipaddress.ip_address(address := socket.gethostbyname(socket.gethostname())).is_loopback:
            return address
    sys.exit(f"Slurm must stay on loopback. Give {socket.gethostname()} 127.0.0.1 in /etc/hosts.")


def _free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


@contextlib.contextmanager
def _daemon(folder, *command):
    # In a session of its own it outlives a Ctrl-C, and can still cancel the jobs.
    with (folder / f"{command[0]}.log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _cancel_jobs(folder):
    if jobs := ask("squeue", "--format=%i"):
        subprocess.run(["scancel", *jobs], check=False)
        _wait(folder, lambda: not ask("squeue"))


def _wait(folder, ready):
    deadline = time.monotonic() + 60
    while not ready():
        if time.monotonic() > deadline:
            sys.exit(f"Slurm did not answer in a minute. Its logs are in {folder}.")
        time.sleep(0.3)
