"""Which jobs are up to date, by their keys and Snakemake's records, and never by file times.

A job that is up to date shows Snakemake no inputs. So nothing above it can make it run again,
be it a touched file or a deleted cache, and a run with little to do builds a small graph.
`ancient()` cannot do this: below a job that must run, Snakemake looks at no job's parameters,
so it would leave a stale reader of an ancient file as it is.
"""

from pathlib import Path
from typing import Any

from probegrid.workflow.plan import Planned

# With any of these, Snakemake may run a job that is up to date, or must find the jobs above it.
_CHOOSING = ("forceall", "forcerun", "forcetargets", "until", "omit_from", "allowed_rules")
_TRIGGERS = {"params", "mtime"}


class Freshness:
    """It is asked while Snakemake builds its graph, when the records can be read."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    def inputs(self, job: Planned) -> list[str]:
        if not self._workflow.is_main_process or self._workflow.executor_plugin is None:
            return job.inputs  # In a cluster job, a report or a drawing of the graph.
        present = self._present(job)
        recorded = [self._recorded(path) for path in present]
        if None in recorded:
            # Snakemake would trust a file that it has no record of.
            self._workflow.dag.forcefiles.update(present)
        current = (
            recorded == [[repr(job.spec)]] * len(job.files)
            and not self._workflow.persistence._filter_incomplete_keys(present)
            and self._runs_only_what_is_stale()
        )
        return [] if current else job.inputs

    def outdated(self, job: Planned) -> list[str]:
        """Those of its outputs that are there, but were made under another key."""
        return [path for path in self._present(job) if self._recorded(path) != [repr(job.spec)]]

    def is_recorded(self, path: str) -> bool:
        return self._recorded(path) is not None

    def _present(self, job: Planned) -> list[str]:
        return [path for path in job.files if Path(path).exists()]

    def _recorded(self, path: str) -> list[str] | None:
        record = self._workflow.persistence._read_record(path)
        return record.params if record else None

    def _runs_only_what_is_stale(self) -> bool:
        settings = self._workflow.dag_settings
        chosen = any(getattr(settings, option) for option in _CHOOSING)
        return not chosen and {str(trigger) for trigger in settings.rerun_triggers} <= _TRIGGERS
