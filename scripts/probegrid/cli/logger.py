"""A logger plugin for Snakemake, which shows a run's progress in place of its log."""

import contextlib
import io
import logging
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from probegrid.errors import FULL_DISK_STATUS, full_disk

if TYPE_CHECKING:
    from probegrid.cli.display import Display


class LogHandler(LogHandlerBase):
    """Keeps a run's log off the screen. A command such as `--summary` prints what it always did."""

    writes_to_stream = has_filter = True
    writes_to_file = has_formatter = needs_rulegraph = False
    latest: ClassVar["LogHandler | None"] = None

    def __post_init__(self) -> None:
        LogHandler.latest, self._log = self, ""
        self._display: Display | None = None
        self._before: list[str] = []  # Until it is known whether the command is a run.
        self._errors: list[str] = []
        self._said = io.StringIO()  # By the Snakefile, at the start or the end.

    def emit(self, record: Any) -> None:
        event, text = getattr(record, "event", ""), record.getMessage()
        if event == LogEvent.WORKFLOW_STARTED:
            self._take_over()
        elif not self._log and record.levelno > logging.INFO:
            print(self.format(record), file=sys.stderr, flush=True)
        elif not self._log:
            self._before += filter(None, [self.format(record)])
        elif event == LogEvent.JOB_INFO and record.log:
            self._shown().start(record.jobid, record.threads, Path(record.log[0]))
        elif event == LogEvent.JOB_FINISHED and self._display:
            self._display.finish(record.job_id)
        elif event == LogEvent.JOB_ERROR:
            self._shown().finish(record.jobid, failed=True)
            self._errors.append(text.strip())
        elif record.levelno >= logging.ERROR:
            self._errors.append(text.strip())
        elif self._display and record.levelno == logging.WARNING:
            self._display.warn(f"Warning: {text}")
        elif not self._display and (record.levelno > logging.INFO or "Creating conda" in text):
            print(text, file=self._err, flush=True)

    def _shown(self) -> "Display":
        """The display, which opens with what the start of the run had to say."""
        if not self._display:
            from probegrid.cli.display import Display
            from probegrid.workflow.pipeline import Pipeline

            self._display = Display(self._err, Pipeline.latest.due)
            self._display.say(self._said.getvalue())
            self._said.truncate(self._said.seek(0))
        return self._display

    def _take_over(self) -> None:
        """Sends all that the jobs print to Snakemake's log file."""
        handlers = logging.getLogger("snakemake.logging").handlers
        for file in [handler for handler in handlers if isinstance(handler, logging.FileHandler)]:
            self._log, self._folder = file.baseFilename, Path.cwd()
            self._out, self._err = (
                os.fdopen(os.dup(descriptor), "w", encoding="utf-8", errors="backslashreplace")
                for descriptor in (1, 2)
            )
            for descriptor in (1, 2):
                os.dup2(os.open(self._log, os.O_WRONLY | os.O_APPEND), descriptor)
            sys.stderr = self._said

    def conclude(self, succeeded: bool, interrupted: bool) -> None:
        """Ends with the findings and where they are, or with the cause of the failure."""
        if not self._log:
            sys.stderr.writelines(f"{line}\n" for line in self._before if succeeded)
            return
        sys.stdout, sys.stderr = self._out, self._err
        os.chdir(self._folder)  # Snakemake has left its `--directory` by now.
        from probegrid.jobs.stage import RESULTS
        from probegrid.workflow.folder import findings
        from probegrid.workflow.pipeline import Pipeline

        if self._display:
            self._display.close()
        elif succeeded and not Pipeline.latest.due:
            print("Nothing to be done.")
            with contextlib.redirect_stderr(self._said):
                Pipeline.latest.succeed()
        shown = self._display.warnings if self._display else []
        said = [line for line in self._said.getvalue().splitlines() if line not in shown]
        if succeeded:
            print(*findings(Pipeline.latest.plan), *said, sep="\n", flush=True)
            return
        full = any(f"exit status {FULL_DISK_STATUS}." in text for text in self._errors)
        if full and not any(" is full. " in line for line in said):
            said.append(f"Error: {full_disk(Path(RESULTS))}")
        if not any(line.startswith("Error") for line in said):
            # Later errors follow from the first, and all of them from a stop.
            errors = [] if interrupted or Pipeline.latest.terminated else self._errors[:1]
            said += errors or ["The run was stopped. Run it again to go on from here."]
        print(f"Snakemake's log is {self._log}", *said, sep="\n", file=sys.stderr, flush=True)
