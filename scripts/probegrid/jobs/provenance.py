"""Records what one model's results in one study were made from."""

import json

from probegrid.jobs import packages
from probegrid.jobs.job import Job


def run(job: Job) -> None:
    engine = json.loads(job.input("engine").read_text(encoding="utf-8"))["engine"]
    used = packages.used(path for own in job.inputs.values() for path in own)
    versions = {name: ", ".join(own) for name, own in used.items()}
    record = {**job.settings, "engine": engine, "packages": versions, "key": job.key}
    text = json.dumps(record, indent=1, ensure_ascii=False)
    job.output("provenance").write_text(text + "\n", encoding="utf-8")
