"""Fork servers: processes that import what a run's jobs need once, and fork for each job.

A job's `run_job.py` connects to its stage's server, and sends its arguments and environment. The
fork answers with one byte when it starts and with its exit status when it ends. A server that
cannot take a job hangs up, and the job runs in a process of its own, as it does on a cluster.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import marshal
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
import uuid
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from probegrid.jobs.fingerprints import imported_by
from probegrid.jobs.stage import Code, Stage, once
from probegrid.stages.models import EngineSetup
from probegrid.workflow.job import read_spec, run_job
from probegrid.workflow.plan import all_stages

# Jobs share a server with those that import the same, so no probe's process ever holds torch.
_KINDS = {
    "model": ("probegrid.engines.choice", "probegrid.models.pretrained"),
    "drawing": (
        "probegrid.figures.page",
        "probegrid.report.page",
        "probegrid.verdicts.differences",
    ),
}
# By some modules of a job: what is imported only once it runs.
_LATE = {
    ("probegrid.scores.intervals",): ["scipy.special"],
    ("probegrid.models.pretrained", "probegrid.engines.choice"): ["transformers.modeling_utils"],
    ("probegrid.figures.page",): [
        f"matplotlib.backends.backend_{backend}" for backend in ("agg", "pdf")
    ],
}
# Neither threads nor CUDA survive a fork, so no import may start them.
_FORKABLE = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS", "GOTO", "NUMEXPR")
}
_FORKABLE["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
# pandas imports pyarrow wherever that is installed, and its allocator would start a thread.
_FORKABLE["JE_ARROW_MALLOC_CONF"] = "background_thread:false"
_SERVE = "import gc; gc.disable(); from probegrid.workflow.servers import serve; serve()"
_PR_SET_PDEATHSIG = 1


def start_servers(jobs: Iterable[Stage]) -> str:
    """Starts the servers of these jobs, which end with this process however it ends.

    Returns `stage=address` for each stage, as `run_job.py` reads it from `PROBEGRID_SERVERS`.
    """
    # An abstract socket has no file to leave behind. Each end checks the other's user instead.
    run, stages = f"probegrid-{uuid.uuid4().hex}", {type(job) for job in jobs}
    addresses = {stage.import_name(): f"{run}-{_kind(stage)}" for stage in stages}
    with contextlib.ExitStack() as sockets:
        listeners = [
            sockets.enter_context(
                socket.create_server("\0" + address, family=socket.AF_UNIX)
            ).fileno()
            for address in set(addresses.values())
        ]
        library = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r}); "
        command = [sys.executable, "-P", "-c", library + _SERVE, *map(str, listeners)]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, env=os.environ | _FORKABLE, pass_fds=listeners
        )
    atexit.register(process.communicate)
    return " ".join(f"{stage}={address}" for stage, address in addresses.items())


def _kind(stage: type[Stage]) -> str:
    return next((kind for kind, modules in _KINDS.items() if _imports(stage) & {*modules}), "plain")


@once
def _imports(stage: type[Stage]) -> set[str]:
    others = {other.import_name() for other in all_stages() if not issubclass(stage, other)}
    return imported_by(stage.import_name(), but=others)


def _modules(job: Stage) -> list[str]:
    """What the job would import: for its stage, its registered functions and its engine."""
    modules = {*_imports(type(job))}
    for value in (getattr(job, field.name) for field in fields(job)):
        if isinstance(value, Code) and value.is_plugin:
            modules.add("probegrid.api")
        elif isinstance(value, Code):
            modules |= {value.name.partition(":")[0], *imported_by(value.name, but=())}
        elif isinstance(value, EngineSetup) and value.needs_transformers():
            modules.add("probegrid.models.pretrained")
    late = (name for needed, names in _LATE.items() if modules.issuperset(needed) for name in names)
    return [*sorted(modules), *late]


def serve() -> None:
    """Becomes a server for each socket that `start_servers` passed, until the run closes stdin."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Each `run_job.py` hands it on to its job.
    _end_with(int(os.environ["PROBEGRID_OWNER"]))
    all_stages()
    gc.freeze()
    listeners = [socket.socket(fileno=int(descriptor)) for descriptor in sys.argv[1:]]
    while len(listeners) > 1 and not _fork():
        listeners.pop().close()
    listener = listeners.pop()
    for other in listeners:
        other.close()
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as client:
            if (request := _prepare(client)) and not _fork():
                listener.close()
                _become_job(client, *request)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    os._exit(0)


def _fork() -> int:
    """`os.fork`, with a child that cannot outlive this process."""
    parent = os.getpid()
    if not (child := os.fork()):
        _end_with(parent)
    return child


def _end_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


def _prepare(client: socket.socket) -> tuple[list[str], dict[str, str]] | None:
    """The job's arguments and environment, once its modules are imported, if it can be forked."""
    peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    if int.from_bytes(peer[4:8], sys.byteorder) != os.geteuid():
        return None
    try:
        with client.makefile("rb") as stream:
            arguments, environment = marshal.load(stream)
        job = read_spec(pkgutil.resolve_name(arguments[0]), Path(arguments[1]))
        for module in _modules(job):
            importlib.import_module(module)
        gc.freeze()  # A collection in the fork would copy every page that it looks at.
    except Exception:  # The job will meet the same fault, and report it.
        return None
    return (arguments, environment) if len([*Path("/proc/self/task").iterdir()]) == 1 else None


def _become_job(client: socket.socket, arguments: list[str], environment: dict[str, str]) -> None:
    """Makes this fork what a process started with that environment would be, and runs the job."""
    try:
        client.sendall(b".")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        gc.enable()
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir = None
        if (threads := int(environment.get("OMP_NUM_THREADS", 1))) > 1:
            from threadpoolctl import threadpool_limits

            threadpool_limits(threads)
            if "torch" in sys.modules:
                sys.modules["torch"].set_num_threads(threads)
        signal.signal(signal.SIGUSR1, signal.default_int_handler)
        threading.Thread(target=_follow, args=[client], daemon=True).start()
        client.sendall(bytes([run_job(*arguments)]))
    except ConnectionError:  # The job was cancelled while it waited for the imports.
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _follow(client: socket.socket) -> None:
    """Interrupts the job when its `run_job.py` is interrupted, and ends it when that ends."""
    with contextlib.suppress(OSError):
        while client.recv(1):
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
    os._exit(1)
