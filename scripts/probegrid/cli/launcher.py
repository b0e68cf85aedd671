"""Snakemake's own command line, with a progress display in place of its log."""

import contextlib
import gc
import io
import logging
import signal
import sys

from probegrid.errors import disk_fault

SHOW_LOG = "--show-log"
# Each of these options of Snakemake asks for some of its log, or for another one.
_LOGGING = (
    "dryrun", "touch", "quiet", "verbose", "printshellcmds", "show_failed_logs", "logger", "debug",
    "debug_dag", "immediate_submit", "no_hooks",
)  # fmt: skip


def _in_plain_words(record: logging.LogRecord) -> bool:
    """Snakemake logs an exception while it handles it, so the exception is at hand here."""
    if record.levelno >= logging.ERROR and (message := disk_fault(sys.exception())):
        record.msg, record.args = f"Error: {message}", ()
    return True


def main(arguments: list[str]) -> bool:
    """Runs Snakemake, and returns whether it succeeded."""
    gc.disable()  # Importing makes no garbage, and looking for some takes a fifth of its time.
    from snakemake.cli import args_to_api, parse_args  # type: ignore[import-untyped]
    from snakemake.exceptions import print_exception  # type: ignore[import-untyped]
    from snakemake.settings.enums import Quietness  # type: ignore[import-untyped]
    from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

    from probegrid.cli import logger as plugin

    gc.freeze()
    gc.enable()
    LoggerPluginRegistry().register_plugin("snakemake_logger_plugin_probegrid", plugin)
    logging.raiseExceptions = False  # A full disk stops Snakemake's log too.
    logging.getLogger("snakemake.logging").addFilter(_in_plain_words)
    succeeded, said, interrupts = False, io.StringIO(), list[int]()

    def interrupt(number: int, frame: object) -> None:
        interrupts.append(number)  # Snakemake catches the exception, and tells no hook of it.
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        try:
            with contextlib.redirect_stderr(said):
                parser, options = parse_args(
                    [argument for argument in arguments if argument != SHOW_LOG]
                )
        finally:  # It names its profiles, or a fault after a usage of hundreds of lines.
            for line in said.getvalue().splitlines()[-1:]:
                if not line.startswith("Using "):
                    print(line.replace("launcher.py", "probegrid run"), file=sys.stderr)
        if options.dryrun and options.quiet is None and SHOW_LOG not in arguments:
            options.quiet = {Quietness.RULES}  # It counts the jobs, and does not list each.
        if options.jobs and options.executor in (None, "local"):
            # The Snakefile cannot see the executor, and would take `--jobs` for a cluster's run.
            options.cores, options.jobs = min(options.cores or options.jobs, options.jobs), None
        given = [option for option in _LOGGING if getattr(options, option) not in (None, False, [])]
        if not (given or SHOW_LOG in arguments):
            options.logger = ["probegrid"]
        succeeded = args_to_api(options, parser)
    except KeyboardInterrupt:
        pass
    except Exception as error:
        print_exception(error)
    finally:
        if screen := plugin.LogHandler.latest:
            screen.conclude(succeeded, bool(interrupts))
    return succeeded


if __name__ == "__main__":
    status = not main(sys.argv[1:])
    gc.freeze()  # Python would look for garbage as it exits.
    sys.exit(status)
