"""What `workflow/pipeline.py` takes from Snakemake that is no public interface of it."""

import inspect
from dataclasses import fields

import pytest
import snakemake.api  # noqa: F401  (The others import only after it.)
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.settings.types import GroupSettings, SchedulingSettings
from snakemake.workflow import DAG, Workflow


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (JobScheduler, "self.job_rate_limiter"),
        (JobScheduler, "self._user_kill"),
        (DAG, "group_settings.group_components"),
        (DAG, "def needrun_jobs("),
        (DAG, "def jobid("),
        (Workflow, "def register_resource("),
        (Workflow, "logger.info(NOTHING_TO_BE_DONE_MSG"),
    ],
)
def test_snakemake_still_has(owner, name):
    assert name in inspect.getsource(owner)


def test_its_settings_can_still_be_changed():
    assert "max_jobs_per_timespan" in {field.name for field in fields(SchedulingSettings)}
    settings = GroupSettings()
    settings.group_components = {"a": 1}
    assert settings.group_components == {"a": 1}
