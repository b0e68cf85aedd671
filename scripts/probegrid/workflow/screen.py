"""Keeping a failure readable: Snakemake would print each failed job's command, twice."""

import logging
import re

_COMMAND = re.compile(r"Command '.*PROBEGRID_JOB.*' (?=returned non-zero|died with)", re.DOTALL)


def hide_commands(record: logging.LogRecord) -> bool:
    """A filter for Snakemake's logger. `--printshellcmds` still shows the commands."""
    if str(getattr(record, "event", "")) == "job_error":
        record.shellcmd = None
    if isinstance(record.msg, str) and (found := _COMMAND.search(record.msg)):
        title = re.search(r'"title": "([^"]*)"', found[0])
        record.msg = f"The job {title[1] if title else ''} {record.msg[found.end() :]}"
    return True
