"""What happens before any job: the listing, and the faults that stop a run at its start."""

import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


def refusal(project, config, encoding="utf-8"):
    """The one line that a run prints, after Snakemake's own about its profile."""
    (project.work / "mine.yaml").write_bytes(config.encode(encoding))
    screen = project.run("--configfile", "mine.yaml", fails=True)
    (line,) = [line for line in screen.splitlines() if not line.startswith("Using workflow")]
    assert not project.results.exists()
    return line


@pytest.fixture
def empty_hub(fresh):
    class Missing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Missing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        fresh.environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(fresh.hub),
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }
        yield
        server.shutdown()


def test_a_dry_run_on_a_fresh_clone_lists_the_whole_default_job(fresh):
    counts = Counter(job.split()[0] for job in fresh.due())
    cells = 8 * 7
    expected = {"stimuli": 1, "extract": 1, "fit_probe": cells, "codelength": cells, "sweep": 14}
    assert counts.items() >= (expected | {"figure": 4, "gather": 1}).items()


@pytest.mark.parametrize(
    ("figure", "costly"),
    [
        ("probe_accuracy", {"fit_probe"}),
        ("codelength", {"codelength"}),
        ("interchange", {"baseline", "sweep"}),
        ("reflection", {"fit_probe", "baseline", "sweep"}),
    ],
)
def test_each_figure_needs_only_its_own_jobs(fresh, figure, costly):
    due = [job.split() for job in fresh.due(f"figure_{figure}")]
    stages = {job[0] for job in due}
    assert stages & {"fit_probe", "codelength", "baseline", "sweep", "join", "gather"} == costly
    assert {job[1].split("/")[2] for job in due if job[0] in ("sweep", "figure")} == {figure}


def test_a_typo_in_a_config_saved_on_windows(fresh):
    config = "models: [a/b]\r\nstudies: [{name: s, kind: pairs, probs: [linear]}]\r\n"
    assert refusal(fresh, config, "utf-8-sig") == (
        "Error: mine.yaml, studies[0]: `probs` is no key here. Did you mean `probes`?"
    )


@pytest.mark.usefixtures("empty_hub")
def test_an_unknown_model(fresh):
    line = refusal(fresh, "models: [no/model]")
    assert line.startswith("Error: Model no/model: it is no folder, and the Hugging Face hub gave")


def test_no_network_and_no_cached_model(fresh):
    fresh.environment |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(fresh.hub)}
    line = refusal(fresh, "seed: 1")
    assert "distilbert-base-cased: it is not cached, and the Hugging Face hub cannot be" in line


def test_a_template_that_yields_too_few_sentences(fresh):
    (fresh.work / "few.yaml").write_text(
        "lexicons: [english]\nflip: SUBJ.number\ntarget: VERB\nanswers: surprisal\n"
        "slots: {_the: The, SUBJ: {from: nouns}, VERB: slept}\n"
    )
    studies = "studies: [{name: s, kind: pairs, template: few.yaml}]"
    line = refusal(fresh, f"models: [distilbert/distilbert-base-cased]\n{studies}")
    assert "few.yaml" in line
    assert "of 4,000" in line


def test_a_memory_limit_shapes_the_jobs_or_is_refused(fresh):
    screen = fresh.run("figure_interchange", "-n", "--resources", "mem_mb=2050", cores=8)
    sweeps = re.findall(r"rule sweep:.*?threads: (\d+).*?mem_mb=(\d+)", screen, re.DOTALL)
    # The weights do not fit, so one job at a time streams them, on every core.
    assert set(sweeps) == {("8", "2050")}
    screen = fresh.run("-n", "--resources", "mem_mb=64000", cores=8)
    wide = dict(re.findall(r"rule (\w+):\n(?: .*\n)*?    threads: (\d+)", screen))
    # The check and the examples have too little work for a second thread.
    assert wide == {"extract_6_blocks": "8", "baseline": "4", "sweep": "2"}
    assert "mem_mb=900` is too little" in fresh.run("-n", "--resources", "mem_mb=900", fails=True)
