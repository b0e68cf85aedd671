"""Each row of the table in docs/reruns.md, by the jobs that Snakemake itself lists."""

import csv
import json
import os
import shutil

from probegrid.workflow.plan import all_stages


def jobs(run, *stages):
    """`jobs("own/bert", "join probes")` is `{"join own/bert/probes"}`."""
    parts = (stage.partition(" ") for stage in stages)
    return {f"{stage} {run}/{more}".rstrip("/") for stage, _, more in parts}


def recorded(run):
    return jobs(run, "provenance", "section") | {"report"}


def tabled(run):
    return jobs(run, "cautions") | recorded(run) | {"gather"}


# What follows from any change to the verdicts of the study with interventions.
CONCLUSIONS = jobs("own/bert", "verdicts", "predictiveness", "recovered") | {
    f"verdict_figure own/bert/{name}" for name in ("verdicts", "probe_vs_effect", "methods")
}
SIDE_BY_SIDE = {"models_figure made", "differences made"}


def probes(run):
    fitted = ("join probes", "join floors", "items")
    if run == "chunks/bert":
        own = ("cluster kmeans/span/1", "join probes", "figure nmi")
    elif run == "tags/bert":
        cells = (f"{stage} linear/word/1" for stage in ("fit_probe", "control_task", "codelength"))
        own = (*cells, *fitted, "figure selectivity", "figure codelength")
    else:
        own = ("fit_probe linear/SUBJ/1", *fitted, "figure probe_accuracy", "verdicts")
    more = {"own": CONCLUSIONS, "made": SIDE_BY_SIDE}.get(run.split("/")[0], set())
    return jobs(run, *own) | tabled(run) | more


def intervention(name):
    own = (f"sweep {name}/1", f"score {name}", f"figure {name}", "join interventions", "items")
    return jobs("own/bert", *own, "recovered", "verdict_figure methods") | tabled("own/bert")


def below_caches(run):
    swept = jobs(run, "baseline study", "score none", "examples")
    more = {
        "own/bert": swept | intervention("interchange") | intervention("reflection"),
        "chunks/bert": jobs(run, "project tsne/span/1", "figure tsne"),
    }
    return probes(run) | more.get(run, set())


def whole(run):
    answers = jobs(run, "answers study") if run == "own/bert" else set()
    return jobs(run, "tokenise", "extract") | answers | below_caches(run)


def model(name):
    return {f"fetch_model {name}", f"check_engine {name}"}


BERT_RUNS = ("own/bert", "made/bert", "tags/bert", "chunks/bert")
RUNS = (*BERT_RUNS, "made/gpt2")
OWN = {"stimuli own"} | whole("own/bert")
MADE = {"stimuli made"} | whole("made/bert") | whole("made/gpt2")
TAGS = {"stimuli tags"} | whole("tags/bert")
DOWNLOADS = {f"download ud/en_ewt-ud-{split}.conllu" for split in ("train", "dev", "test")}
EMPTY_TABLES = {"join made/bert/interventions", "join made/gpt2/interventions"}
EVERYTHING = OWN | MADE | TAGS | {"stimuli chunks"} | whole("chunks/bert")
EVERYTHING |= DOWNLOADS | model("bert") | model("gpt2") | EMPTY_TABLES
SECTIONS = {f"section {run}" for run in RUNS} | {"report"}
FIGURES = {job for job in EVERYTHING if job.split()[0].endswith("figure")} | SECTIONS
EXTRACTED = {job for run in RUNS for job in jobs(run, "extract") | below_caches(run)}


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def delete_caches(project):
    for path in [*project.results.rglob("*.h5"), *project.results.rglob("*.safetensors")]:
        path.unlink()


def test_the_project_has_a_job_of_every_stage():
    # These are in tests/behaviour/test_study.py.
    apart = {"surprisals", "behaviour", "behaviour_figure", "behaviour_section"}
    apart |= {"words", "reading", "reading_section"}  # In tests/behaviour/test_reading.py.
    apart |= {"claims", "publish"}  # In test_circuits.py and test_discovery.py.
    apart |= {"series", "training_figure"}  # In tests/series/test_training.py.
    assert {job.split()[0] for job in EVERYTHING} | apart == {stage.name for stage in all_stages()}


def test_results_with_no_records_are_not_trusted(project):
    shutil.rmtree(project.results / "_records")
    assert project.due() == EVERYTHING


def test_a_second_run_does_nothing(project):
    assert "Nothing to be done" in project.run("--quiet", "rules")


def test_comments_and_file_times_rerun_nothing(project):
    project.config = None
    project.edit(project.work / "config.yaml", "studies:", "# Mine.\nstudies:")
    project.edit_code("probes/linear.py", "# A comment.\ndef unused(): pass")
    shutil.rmtree(project.work / ".snakemake")
    # The later the stage, the older its files: the worst that a careless copy can do.
    made = sorted(project.results.rglob("*.*"), key=lambda path: path.stat().st_mtime)
    for age, path in enumerate(made):
        os.utime(path, (2e8 - age, 2e8 - age))
    for path in [*project.work.glob("*.*"), *project.work.glob("bert/*")]:
        path.touch()
    assert project.is_done("--max-checksum-file-size", "1")


def test_cores_batch_size_and_device_rerun_nothing(project):
    project.config |= {"batch_size": 3, "device": "cuda"}
    assert project.is_done(cores=7)


def test_a_renamed_table_new_line_endings_and_a_moved_model_are_only_recorded(project):
    table = project.work / project.table
    (project.work / "{v2}.txt").write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    table.unlink()
    project.own["table"] = "{v2}.txt"
    (project.work / "bert").rename(project.work / "moved")
    (project.work / "moved/notes.txt").write_text("The run with the lower rate.")
    project.config["models"] = [{"source": "./moved", "name": "bert"}]
    project.made["models"][0] = "bert"
    assert project.due() == set().union(*map(recorded, BERT_RUNS))


def test_a_readers_code_reruns_only_what_it_changes_or_cannot_be_previewed(project):
    project.edit_function("stimuli/table.py", "build")
    project.edit_function("stimuli/tagging.py", "build")
    assert project.due() == TAGS


def test_a_familys_code_reruns_only_its_models(project):
    project.edit_function("engines/families.py", "gpt2")
    assert project.due() == {"check_engine gpt2", "extract made/gpt2"} | probes("made/gpt2")


def test_a_deleted_figure_is_all_that_is_drawn(project):
    (project.results / "own/bert/figures/reflection.pdf").unlink()
    assert project.due() == {"figure own/bert/reflection"}


def test_figure_code_redraws_the_figures(project):
    project.edit_code("figures/page.py")
    assert project.due() == FIGURES


def test_a_template_of_the_report_reruns_only_the_report(project):
    project.edit_code("data/report/section.html", "<hr>")
    assert project.due() == SECTIONS


def test_a_probe_setting_spares_extraction_and_interchange(project):
    project.own["linear"] = {"C": 0.1}
    project.chunks["kmeans"] = {"clusters": 3}
    assert project.due() == probes("own/bert") | intervention("reflection") | probes("chunks/bert")


def test_probe_code_spares_extraction_and_interchange(project):
    project.edit_code("probes/linear.py")
    fitted = set(RUNS) - {"chunks/bert"}
    assert project.due() == intervention("reflection").union(*map(probes, fitted))


def test_the_smallest_effect_reruns_only_the_conclusions(project):
    project.own["smallest_effect"] = 0.1
    assert project.due() == CONCLUSIONS | tabled("own/bert") - {"gather"}


def test_a_setting_that_a_study_does_not_use_is_only_recorded(project):
    project.made |= {"mlp": {"units": 3}, "codelength": {"shuffles": 2}, "answers": "pair"}
    assert project.due() == recorded("made/bert") | recorded("made/gpt2")


def test_an_added_metric_and_intervention_run_their_own_jobs(project):
    project.own["metrics"].append("codelength")
    project.own["interventions"].append("swap_mean")
    added = ("codelength linear/SUBJ/1", "figure codelength", "join probes", "join floors")
    added += ("predictiveness", "verdict_figure probe_vs_effect")
    assert project.due() == jobs("own/bert", *added) | intervention("swap_mean")


def test_an_added_model_and_study_run_their_own_jobs(project):
    project.config["studies"].append(project.chunks | {"name": "more"})
    project.made["models"].append({"source": "tiny/gpt2", "revision": "next", "name": "next"})
    more = {job.replace("chunks", "more") for job in whole("chunks/bert") | {"stimuli chunks"}}
    added = model("next") | whole("made/next") | {"join made/next/interventions"}
    assert project.due() == added | more


def test_an_added_layer_runs_its_own_cells_even_after_the_caches_were_deleted(project):
    project.own["layers"].append(2)
    cells = ("fit_probe linear/SUBJ/", "sweep interchange/", "sweep reflection/")
    kept = jobs("own/bert", *(cell + "1" for cell in cells), "baseline study", "score none")
    added = below_caches("own/bert") - kept | jobs("own/bert", *(cell + "2" for cell in cells))
    assert project.due() == added
    delete_caches(project)
    assert project.due() == added | {"extract own/bert"}


def test_nothing_that_was_removed_stays_in_a_table_or_among_the_figures(project):
    notes = project.results / "own/bert/figures/my notes.txt"
    notes.touch()
    project.own["interventions"].remove("reflection")
    project.made["models"].remove("tiny/gpt2")
    assert project.due() == jobs("own/bert", "join interventions", "items") | tabled("own/bert")
    project.run("results/scores.tsv")
    scores = rows(project.results / "scores.tsv")
    assert {row["model"] for row in scores} == {"bert"}
    assert {row["method"] for row in scores} == {"linear", "kmeans", "none", "interchange"}
    left = {path.stem for path in notes.parent.glob("*.*")}
    assert {"my notes", "interchange"} <= left
    assert "reflection" not in left
    assert (project.results / "_outdated/own/bert/figures/reflection.png").exists()

    project.config["studies"] = [project.own]
    assert project.jobs(project.run("results/scores.tsv")) == {"gather"}
    assert {row["study"] for row in rows(project.results / "scores.tsv")} == {"own"}


def test_the_lexicon_reruns_its_study(project):
    project.edit(project.work / "lexicon.yaml", "tall", "lofty, tall")
    assert project.due() == MADE


def test_the_template_reruns_its_study(project):
    project.edit(project.work / "template.yaml", "_end: nowadays.", "_end: today.")
    assert project.due() == MADE


def test_the_seed_reruns_the_studies_that_have_none_of_their_own(project):
    project.config["seed"] = 1
    assert project.due() == whole("own/bert")


def test_a_changed_row_with_an_older_time_changes_the_result(project):
    table, cell = project.work / project.table, "results/own/bert/probes.tsv"
    before = table.read_text()
    assert rows(project.work / cell)[0]["n"] == "18"
    table.write_text(before.replace("\ttrain\t", "\ttest\t", 2))
    os.utime(table, (1e8, 1e8))
    screen = project.run(cell)
    ran = project.jobs(screen)
    assert rows(project.work / cell)[0]["n"] == "20"
    assert project.due() == OWN - ran
    assert "94 of 96 sentences are copied from before" in screen

    closing = screen.partition("Built:")[2]
    assert closing.splitlines()[1].endswith(cell)
    assert "The rest is stale" in closing
    assert "results/made/bert/figures" in closing
    assert "results/own/bert/figures" not in closing
    assert "See also" not in closing
    assert "The report is" not in closing

    # Changed back, just what that one target made is stale, its caches included.
    table.write_text(before)
    assert project.due() == ran


def test_a_branch_that_moves_in_the_hubs_cache_reruns_nothing(project):
    refs = project.hub / "models--tiny--gpt2/refs"
    before = (refs / "main").read_text()
    project.run()
    assert json.loads((project.results / "commits.json").read_text()) == {"tiny/gpt2@main": before}
    try:
        (refs / "main").write_text((refs / "next").read_text())
        assert project.due() == set()
    finally:
        (refs / "main").write_text(before)


def test_a_revision_reruns_its_model(project):
    project.made["models"][1] = {"source": "tiny/gpt2", "revision": "next"}
    assert project.due() == model("gpt2") | whole("made/gpt2")


def test_the_weights_in_a_folder_rerun_their_model(project):
    weights = project.work / "bert/model.safetensors"
    times = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    os.utime(weights, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert project.due() == model("bert").union(*map(whole, BERT_RUNS))


def test_precision_reruns_what_ran_the_model_and_all_below(project):
    project.config["precision"] = "bfloat16"
    assert project.due() == EXTRACTED


def test_the_engines_code_reruns_what_ran_the_model_and_all_below(project):
    project.edit_code("engines/tuned.py")
    assert project.due() == EXTRACTED | {"check_engine bert", "check_engine gpt2"}


def test_no_reader_of_a_stale_cache_is_left_stale_or_starts_early(project):
    project.config["cache_dtype"] = "float16"
    for path in project.results.rglob("*.*"):  # As if another host's clock were a year ahead.
        os.utime(path, (path.stat().st_mtime + 3e7,) * 2)
    screen = project.run("results/made/bert/probes.tsv", cores=2)
    ran = jobs("made/bert", "extract", "fit_probe linear/SUBJ/1", "join probes")
    assert project.jobs(screen) == ran
    assert project.due() == EXTRACTED - ran


def test_restyling_does_not_bring_deleted_caches_back(project):
    delete_caches(project)
    project.config["figures"]["dpi"] = 50
    assert project.due() == FIGURES
    figure = project.results / "own/bert/figures/interchange.png"
    before = figure.read_bytes()
    assert project.jobs(project.run("figure_interchange")) == {"figure own/bert/interchange"}
    assert figure.read_bytes() != before
    assert not list(project.results.rglob("*.h5"))


def test_a_forced_job_has_its_inputs_and_reruns_what_is_below_it(project):
    forced = project.due("--forcerun", "results/made/gpt2/cells/linear/SUBJ/1.fit.tsv", "--", "all")
    assert forced == probes("made/gpt2")


def test_named_targets_are_explained_and_run_only_their_own_jobs(project):
    listed = project.run("--list-target-rules")
    assert "study_made (The tables and figures of the study made" in listed
    assert "model_gpt2 (The tables and figures of the model gpt2" in listed
    assert "figure_reflection (The figure reflection" in listed
    shutil.rmtree(project.results)
    summary = {"gather", "report"}
    assert project.due("study_own") == (OWN | model("bert")) - summary
    gpt2 = model("gpt2") | whole("made/gpt2") | {"stimuli made", "join made/gpt2/interventions"}
    assert project.due("model_gpt2") == gpt2 - summary - SIDE_BY_SIDE
    cached = {"stimuli own"} | model("bert") | jobs("own/bert", "tokenise", "extract")
    swept = ("answers study", "baseline study", "score none", "sweep interchange/1")
    drawn = ("score interchange", "figure interchange")
    assert project.due("figure_interchange") == cached | jobs("own/bert", *swept, *drawn)
    probed = jobs("own/bert", "fit_probe linear/SUBJ/1", "figure probe_accuracy")
    assert project.due("results/own/bert/figures/probe_accuracy.png") == cached | probed


def test_provenance_names_the_versions_that_made_the_results(project):
    import numpy
    import torch

    def provenance():
        return json.loads((project.results / "made/gpt2/provenance.json").read_text())

    first = provenance()
    assert first["model"]["revision"] == "a" * 40
    assert first["study"]["seed"] == 3
    assert {"lexicon.yaml", "template.yaml"} == set(first["inputs"])
    assert first["packages"]["torch"] == torch.__version__

    upgraded = "import numpy; numpy.__version__ = '2.99.0'"
    for output in ("cells/linear/SUBJ/1.fit.tsv", "probes.tsv", "provenance.json"):
        assert project.run_alone(f"made/gpt2/{output}", upgraded).returncode == 0
    assert provenance()["packages"]["numpy"] == ", ".join(sorted([numpy.__version__, "2.99.0"]))
    assert provenance()["packages"]["torch"] == torch.__version__
