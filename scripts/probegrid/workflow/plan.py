"""Every job of a config, each with a key that stands for all that its result depends on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from probegrid.errors import UserError
from probegrid.workflow.fingerprints import fingerprint
from probegrid.workflow.memo import digest
from probegrid.workflow.needs import SMALL, Needs
from probegrid.workflow.stages import Stage

Files = Mapping[str, str | Sequence[str]]


@dataclass(frozen=True)
class Planned:
    """`spec` is the job's one parameter: JSON that its command line hands to the runner."""

    key: str
    spec: str
    inputs: list[str]
    outputs: dict[str, list[str]]
    needs: Needs

    def __getitem__(self, role: str) -> str:
        (path,) = self.outputs[role]
        return path

    @property
    def files(self) -> list[str]:
        return [path for own in self.outputs.values() for path in own]


@dataclass
class Plan:
    """`finals` are the files that a whole run builds, each with its study, model and figure."""

    jobs: dict[Stage, dict[tuple[str, ...], Planned]] = field(default_factory=dict)
    finals: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    _keys: dict[str, str] = field(default_factory=dict)

    def add(
        self,
        stage: Stage,
        wildcards: Sequence[object],
        settings: Mapping[str, Any],
        inputs: Files | None = None,
        needs: Needs = SMALL,
        outputs: Files | None = None,
    ) -> Planned:
        """Keys are chained, so a change reaches every job below it whatever the files' times.

        An input that no job makes must have its hash among the settings.
        """
        values = tuple(map(str, wildcards))
        if known := self.jobs.setdefault(stage, {}).get(values):
            return known
        named = dict(zip(stage.names, values, strict=True))
        reads = _lists(inputs or {})
        writes = _lists(outputs or {role: p.format(**named) for role, p in stage.outputs.items()})
        paths = [path for own in reads.values() for path in own]
        if braced := next((path for path in paths if "{" in path), None):
            raise UserError(
                f"{braced}: Snakemake reads braces in a path as a wildcard. Rename it, or give "
                "the path from a working directory below the braces."
            )
        module = f"probegrid.jobs.{stage.name}"
        code = fingerprint(module, settings.get("code", module).partition(":")[0])
        key = digest([module, code, settings, [self._keys.get(path) for path in paths]])[:32]
        spec = {
            "module": module,
            "title": " ".join((stage.name, *values)),
            "key": key,
            "settings": settings,
            "inputs": [[role, len(own)] for role, own in reads.items()],
            "outputs": [[role, len(own)] for role, own in writes.items()],
        }
        job = Planned(key, json.dumps(spec, sort_keys=True), paths, writes, needs)
        self.jobs[stage][values] = job
        self._keys.update(dict.fromkeys(job.files, key))
        return job

    def require(self, job: Planned, study: str = "", model: str = "", figure: str = "") -> None:
        self.finals.update(dict.fromkeys(job.files, (study, model, figure)))

    def makes(self, path: str) -> bool:
        return path in self._keys


def _lists(files: Files) -> dict[str, list[str]]:
    return {role: [own] if isinstance(own, str) else list(own) for role, own in files.items()}
