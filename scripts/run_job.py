"""What every rule runs. The library needs no install in the job's own environment.

If the run has a fork server for the job's stage, this process only stands in for the job, and so
imports next to nothing. `probegrid/workflow/servers.py` is the other end.
"""

import _socket as socket  # `socket` and `contextlib` would double this process's time.
import marshal
import os
import sys


def forked(address: str) -> int | None:
    """The job's exit status in a fork of the server, or None if the server does not take it."""
    server, started = socket.socket(socket.AF_UNIX), b""
    try:
        server.connect("\0" + address)
        peer = server.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if int.from_bytes(peer[4:8], sys.byteorder) == os.geteuid():
            server.sendall(marshal.dumps((sys.argv[1:], dict(os.environ))))
            started = server.recv(1)
    except OSError:
        pass
    except KeyboardInterrupt:
        return 130
    if not started:
        return None
    try:
        status = server.recv(1)
        server.recv(1)  # It closes once the job's memory and locks are free.
    except KeyboardInterrupt:
        try:
            server.sendall(b"!")
            server.recv(1)
        except OSError:  # The job has just ended.
            pass
        return 130
    if not status:
        with open(sys.argv[3], "a", encoding="utf-8") as log:  # noqa: PTH123
            cause = "its process was killed or crashed. The usual cause is a lack of memory."
            print(f"ERROR {sys.argv[1].partition(':')[2]}: {cause}", file=log)
    return status[0] if status else 137


if __name__ == "__main__":
    servers = dict(own.split("=") for own in os.environ.get("PROBEGRID_SERVERS", "").split())
    if sys.argv[1] in servers and (status := forked(servers[sys.argv[1]])) is not None:
        os._exit(status)
    # In a checkout it is beside this file. From a wheel, a conda environment must be shown it.
    sys.path += filter(None, [os.environ.get("PROBEGRID_LIBRARY")])

    from probegrid.workflow.job import main

    main()
