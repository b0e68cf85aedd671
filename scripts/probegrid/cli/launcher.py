"""Snakemake's own command line, with one sentence in place of a disk fault's traceback."""

import logging
import sys

from probegrid.errors import disk_fault


def _in_plain_words(record: logging.LogRecord) -> bool:
    """Snakemake logs an exception while it handles it, so the exception is at hand here."""
    if record.levelno >= logging.ERROR and (message := disk_fault(sys.exception())):
        record.msg, record.args = f"Error: {message}", ()
    return True


if __name__ == "__main__":
    from snakemake.cli import main  # type: ignore[import-untyped]

    logging.raiseExceptions = False  # A full disk stops Snakemake's log too.
    logging.getLogger("snakemake.logging").addFilter(_in_plain_words)
    main()
