"""Keeping the screen readable: Snakemake would print a job's whole spec, several times over."""

import logging
import re

_COMMAND = re.compile(r"Command '.*PROBEGRID_JOB.*' (?=returned non-zero|died with)", re.DOTALL)
_PARAMS = re.compile("Params have changed.*", re.DOTALL)


def hide_commands(record: logging.LogRecord) -> bool:
    """A filter for Snakemake's logger. `--printshellcmds` still shows the commands."""
    if str(getattr(record, "event", "")) == "job_error":
        record.shellcmd = None
    if reason := getattr(record, "reason", None):
        record.reason = _PARAMS.sub("Its settings, inputs or code have changed", str(reason))
    if isinstance(record.msg, str) and (found := _COMMAND.search(record.msg)):
        title = re.search(r'"title": "([^"]*)"', found[0])
        record.msg = f"The job {title[1] if title else ''} {record.msg[found.end() :]}"
    return True
