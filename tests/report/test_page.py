"""The report of real runs on hostile stimuli, in a real browser and under `snakemake --report`."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from in_process import build
from probegrid.figures import page as figure_page
from probegrid.verdicts.verdict import read_verdicts
from report.audit import Audit
from tiny_models import save_tiny_model
from verdicts.hand_built import BLANKS, WORDS, save_hand_built_model, write_pairs

LABELS = ("<script>window.ran=1</script>", "$x$")
END = "=1+1 <img src=x> {{7*7}}"
STUDY = {"kind": "pairs", "table": "pairs.tsv", "target": "VERB", "metrics": ["accuracy"]}
MIRROR = {"this": "these", "these": "this"}
ONE_HEAD = {"name": "only", "heads": ["L0H0"]}
FIGURES = {}  # By the path of the PNG file.
CONFIG = {
    "models": ["./built", "./causal"],
    "figures": {"dpi": 60},
    "studies": [
        STUDY | {"name": "number", "interventions": ["interchange", "swap_mean"], "layers": [0, 1]},
        STUDY
        | {"name": "heads", "models": ["./built"], "components": ["head"], "metrics": []}
        | {"regions": ["READ", "MASK"], "groups": {"idle": ["IDLE"]}}
        | {"interventions": ["interchange", "logit_lens"], "circuits": [ONE_HEAD]},
        STUDY
        | {"name": "found", "models": ["./causal"], "probes": [], "interventions": []}
        | {"size": {"train": 8, "test": 30}, "regions": ["READ"], "layers": [1]}
        | {"discover": {"over": "edges", "sizes": [30], "exact": 4}, "steer": {"generate": 3}},
        {
            "name": "corpus",
            "kind": "sentences",
            "table": "sentences.tsv",
            "models": [{"source": "./causal", "name": "other", "untrained": True}],
            "probes": ["linear"],
            "layers": [0, 2],
        },
        {
            "name": "task",
            "kind": "behaviour",
            "suites": ["design.csv", "mirror.csv"],
            "predictions": ["(2;%<u>a%) < (2;%$b$%)"],
        },
        STUDY
        | {"name": "chinese", "table": "数.tsv", "target": "动词", "interventions": ["interchange"]}
        | {"models": [{"name": "run", "checkpoints": "run/checkpoint-*"}]},
    ],
}


def write_chinese(path):
    """With subsets, and with enough encoded cells to ask if the probes predict use."""
    write_pairs(path, {"train": 20, "test": 40}, ("单数", "复数"))
    table = pd.read_csv(path, sep="\t").rename(columns={"READ": "名词", "VERB": "动词"})
    for name in ("这", "那"):
        table.insert(3, name, table["IDLE"])
    table["#话题"] = table["pair"].map(lambda pair: "甲乙丙"[pair % 3])
    table.to_csv(path, sep="\t", index=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    save_hand_built_model(folder / "built")
    save_tiny_model(folder / "causal", "gpt2", words=WORDS)
    write_pairs(folder / "pairs.tsv", {"train": 40, "dev": 10, "test": 200}, LABELS, END)
    with (folder / "pairs.tsv").open("a") as file:
        file.write(f"odd\t{LABELS[0]}\ttest\tthis\tbab\t<b>cat</b>\tis\tbab\t.\n")
        file.write(f"odd\t{LABELS[1]}\ttest\tthese\tbab\tcats\tare\tbab\t.\n")
    rows = [f"{word} {WORDS[i % 2]}\t{LABELS[i % 2]}\n" for i, word in enumerate(BLANKS)]
    rows[-1] = "this cat\t007\n"
    (folder / "sentences.tsv").write_text("sentence\tlabel\n" + "".join(rows))
    design = "item,condition,<s>,VERB\n1,<u>a,this <i>cat,is\n1,$b$,these <i>cat,is\n"
    (folder / "design.csv").write_text(design)
    (folder / "mirror.csv").write_text(re.sub("this|these", lambda own: MIRROR[own[0]], design))
    save_hand_built_model(folder / "run/checkpoint-0", gain=0.001)
    save_hand_built_model(folder / "run/checkpoint-100")
    write_chinese(folder / "数.tsv")
    save = figure_page.save

    def keep(figure, png, *more):
        FIGURES[png.parents[1] / png.name] = figure
        save(figure, png, *more)

    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(figure_page, "save", keep)
        build(CONFIG)
    return folder


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Chromium on the PATH, as from `apt-get install chromium`")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"], scope="module")
def page(request, browser, folder, tmp_path_factory):
    """A copy with no file beside it. Whatever a test does, nothing is fetched or logged."""
    copy = Path(shutil.copy(folder / "results/report.html", tmp_path_factory.mktemp("sent")))
    size, phone = {"width": request.param, "height": 800}, request.param < 500
    page, faults = browser.new_page(viewport=size, has_touch=phone, offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda found: faults.append(str(found)))
    page.on("request", lambda own: faults.append(own.url) if own.url != copy.as_uri() else None)
    page.goto(copy.as_uri())
    yield page
    assert [fault for fault in faults if not fault.startswith("data:")] == []


def test_it_opens_with_the_answer_a_marked_pair_and_the_map(page):
    page.evaluate("scrollTo(0, 0)")
    answer, pair, grid = (page.locator(part).first for part in (".answer", ".pair", ".heat"))
    assert re.match(
        r"built answers wrongly on 0.0% of \d+ test items. built uses", answer.inner_text()
    )
    assert pair.locator(".differs small").all_inner_texts()[:2] == ["IDLE", "READ"]
    tops = [part.bounding_box()["y"] for part in (answer, pair, grid)]
    assert tops == sorted(tops)
    assert tops[-1] < 900
    for link in page.locator("a[href^='#']").evaluate_all("links => links.map(a => a.hash)"):
        assert page.evaluate("hash => !!document.getElementById(hash.slice(1))", link)


def test_axe_finds_no_serious_fault(page):
    found = Axe().run(page).response["violations"]
    serious = [v for v in found if v["impact"] in ("serious", "critical")]
    assert [(v["id"], v["nodes"][0]["html"][:200]) for v in serious] == []


def test_the_evidence_has_the_findings(page):
    text = page.locator("main").inner_text()
    labels = " against ".join(LABELS)
    used = f"built uses {labels} at READ in layer 0 to predict VERB."
    assert "but does not use it at IDLE in layers 0 and 1, and at READ in layer 1." in text
    order = [text.index(own) for own in ("Behaviour.", "Encoding.", f"Use. {used}", "Circuit.")]
    assert order == sorted(order)
    assert re.search(r"1.00 \[0.9\d, 1.0\d\] for swap_mean", text)
    assert "Warning for causal: The untouched model fails the task" in text
    assert "The untrained model gets" in text
    assert "In design, (2;%<u>a%) < (2;%$b$%) has a mean effect of" in text
    assert "Steering moves causal most at READ in layer 1" in text


def test_it_has_the_warnings_of_readers_and_of_planning_with_code_as_code(page):
    text = page.locator("main").inner_text()
    assert "the label '007' occurs only once." in text
    assert "Warning: Study heads: the group idle is not in regions, so it gets no cells." in text
    assert "`" not in page.locator("main").inner_text()
    assert "regions" in page.locator(".warning code").all_inner_texts()


@pytest.mark.parametrize(
    "run",
    [
        "number/built",
        "number/causal",
        "heads/built",
        "corpus/other",
        "task/causal",
        "chinese/run-checkpoint-100",
    ],
)
def test_every_number_in_a_finding_is_that_of_its_table_and_its_figure(folder, run):
    folders = Path("results", run).parent, Path("results", run)
    figures = {path.stem: own for path, own in FIGURES.items() if path.parents[1] in folders}
    assert Audit(folder / "results" / run, figures).unchecked() == []


def test_a_series_of_a_chinese_table_has_its_onsets_and_its_statistics(page):
    text = page.locator("main").inner_text()
    assert "run encodes 单数 against 复数 at 那 already at step 0" in text
    assert "to predict 动词, at 名词 by the last checkpoint, step 100" in text
    assert "Over the 9 encoded cells" in text
    assert "With so few cells, this run cannot say" in text


def test_the_workbook_has_users_text_as_text_and_the_tables_numbers(folder):
    book = openpyxl.load_workbook(folder / "results/tables.xlsx", read_only=True)
    sheets = {"scores", "verdicts", "predictions", "surprisals", "dropped", "stimuli number"}
    assert sheets <= set(book.sheetnames)
    for sheet, text in (("stimuli number", END), ("stimuli corpus", "007")):
        cell = next(cell for row in book[sheet].rows for cell in row if cell.value == text)
        assert (cell.data_type, cell.number_format) == ("s", "@")
    header, *rows = book["scores"].values
    lines = [line.split("\t") for line in (folder / "results/scores.tsv").read_text().splitlines()]
    assert list(header) == lines[0]
    column = header.index("value")
    assert [row[column] for row in rows] == [float(line[column]) for line in lines[1:]]


def test_users_text_stays_text(page):
    text = page.locator("main").inner_text()
    assert all(own in text for own in (*LABELS, END, "<b>cat</b>", "<u>a: this <i>cat"))
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 1]


def test_every_figure_shows_and_nothing_is_wider_than_the_screen(page):
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 25
    assert min(widths) > 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    cut = "tables => tables.filter(t => t.scrollWidth > t.parentElement.clientWidth + 1).length"
    assert page.locator(".plain").evaluate_all(cut) == 0


def test_a_figure_that_was_shrunk_enlarges(page):
    figure = page.locator("figure:has(img):has(button:visible)").first
    small = figure.locator("img").bounding_box()["width"]
    figure.locator("button").press("Enter")
    assert figure.locator("img").bounding_box()["width"] > small
    assert figure.locator(".more").is_visible() or page.viewport_size["width"] > 500
    figure.locator("button").click()
    assert figure.locator("img").bounding_box()["width"] == small


def test_a_cell_has_one_value_in_its_finding_its_map_its_tip_and_its_table(page, folder):
    verdicts = read_verdicts(folder / "results/number/built/verdicts.tsv")
    v = next(v for v in verdicts if (v.region, v.layer) == ("READ", 0))
    value = f"{v.effect:.2f} [{v.effect_low:.2f}, {v.effect_high:.2f}]"
    cell = page.locator(".heat").first.locator("tr", has_text="READ").locator("td").first
    cell.tap() if page.viewport_size["width"] < 500 else cell.hover()
    tip, evidence = page.locator("#tip"), page.locator("[id='number/built']")
    assert tip.is_visible()
    assert tip.inner_text().startswith("READ, layer 0: used")
    assert f"{value}, n = 200" in tip.inner_text()
    start, end = re.search(r"error share goes from (\S+) to (\S+)", tip.inner_text()).groups()
    assert float(end) - float(start) == pytest.approx(v.effect, abs=0.011)
    assert cell.inner_text().split() == ["●", f"{v.effect:.2f}"]
    assert (
        f"at READ in layer 0, where interchange changes the error share by {value}"
        in evidence.inner_text()
    )
    assert evidence.locator(".plain tr", has_text=value).first.inner_text().count("READ") == 1
    box = tip.bounding_box()
    assert 0 <= box["x"] <= page.viewport_size["width"] - box["width"]


def test_the_keyboard_reaches_every_cell_and_escape_closes_the_tip(page):
    tip = page.locator("#tip")
    page.locator("#answers .answer a").nth(1).focus()
    page.keyboard.press("Tab")
    first = tip.inner_text()
    assert ", layer 0: " in first
    page.keyboard.press("ArrowRight")
    assert tip.inner_text().startswith(first.partition(",")[0] + ", layer 1: ")
    page.keyboard.press("ArrowDown")
    assert not tip.inner_text().startswith(first.partition(",")[0])
    apart = "document.activeElement.getBoundingClientRect().top - tip.getBoundingClientRect().top"
    before = page.evaluate(apart)
    page.evaluate("scrollBy(0, 300)")
    assert page.evaluate(apart) == pytest.approx(before, abs=1)
    page.keyboard.press("Escape")
    assert not tip.is_visible()


def test_a_circuits_nodes_and_edges_give_the_numbers_of_its_tables(page, folder):
    network, tip = page.locator(".network"), page.locator("#tip")
    units = pd.read_csv(folder / "results/found/causal/discovery/edges/circuit.tsv", sep="\t")
    network.locator(".node[data-ends='input']").hover()
    assert f"Edges out: {(units['unit'] == 'input').sum()}," in tip.inner_text()
    assert network.locator(".edge.near").count() < network.locator(".edge").count()
    best = units.iloc[0]
    network.locator(".node").last.focus()
    page.keyboard.press("ArrowRight")
    assert "→" in tip.inner_text()
    network.locator(
        f".edge[data-ends='{best['unit']} {best['receiver'].partition('.')[0]}']"
    ).evaluate("edge => { edge.setAttribute('tabindex', 0); edge.focus() }")
    name = f"{best['unit']}→{best['receiver']}"
    score = f"{best['score']:.3f} [{best['low']:.3f}, {best['high']:.3f}]".replace("-", "−")
    assert f"{name}: score {score}" in tip.inner_text()
    assert score in page.locator(".plain tr", has_text=name).first.inner_text()


def test_each_head_has_its_verdict(page, folder):
    verdicts = read_verdicts(folder / "results/heads/built/verdicts.tsv", "head")
    rows = page.locator("[id='heads/built'] .plain:has(th:text-is('Unit')) tr")
    found = rows.evaluate_all(
        "rows => rows.slice(1).map(r => [...r.cells].map(c => c.textContent.trim()))"
    )
    words = {"yes": "used", "no": "unused", "undecided": "undecided"}
    assert {tuple(row[:3]) for row in found} == {
        (v.head, v.region, words[v.used]) for v in verdicts
    }
    assert found[0][2] == "used"


def test_a_link_to_a_model_survives_a_reload(page):
    page.locator("nav a", has_text="run-checkpoint-0").click()
    page.reload()
    section = page.locator("[id='chinese/run-checkpoint-0']")
    assert section.locator(".finding").first.is_visible()
    assert abs(section.bounding_box()["y"]) < 30
    page.goto(page.url.partition("#")[0])


def test_print_has_every_model_in_colour(page):
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = false)")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert all(finding.is_visible() for finding in page.locator(".finding").all())
    assert (
        page.locator(".heat td").first.evaluate("c => getComputedStyle(c).printColorAdjust")
        == "exact"
    )
    page.emulate_media(media="screen")


def test_it_credits_its_sources_and_names_no_folder(folder):
    html = (folder / "results/report.html").read_text(encoding="utf-8")
    assert all(name in html for name in ("Hanna et al. 2023", "Arora", "Dubey", "Kauf"))
    assert not any(name in html for name in ("Belrose", "Voita", "Kingma"))
    methods, bibtex = (
        (folder / "results" / n).read_text() for n in ("methods.tex", "references.bib")
    )
    cited = {key for own in re.findall(r"\\citep{(.*?)}", methods) for key in own.split(",")}
    assert cited == set(re.findall(r"^@\w+{(\w+),", bibtex, re.MULTILINE))
    assert r"against \$x\$, with the target VERB, from pairs.tsv." in methods
    assert "(C = 1)" in methods
    assert str(folder) not in html


def test_a_causal_model_is_not_tested_at_its_target(folder):
    verdicts = read_verdicts(folder / "results/number/causal/verdicts.tsv")
    assert {v.region for v in verdicts if v.verdict == "not_tested"} == {"VERB"}


def test_snakemakes_own_report_has_the_captions(folder):
    (folder / "c.json").write_text(json.dumps(CONFIG))
    command = [sys.executable, "-m", "snakemake", "--directory", folder, "--report", "all.zip"]
    command += ["--configfile", folder / "c.json"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(folder / "all.zip") as packed:
        assert {"verdicts.png", "models.png"} <= {Path(name).name for name in packed.namelist()}
        html = packed.read("all/report.html").decode()
    for words in (
        "Do probe metrics predict use?",
        "The outcome of swap_mean",
        "The models side by",
    ):
        assert words in html
