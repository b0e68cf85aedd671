"""The manual against the code."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml
from snakemake.cli import get_argument_parser

from probegrid.config.files import read_config
from probegrid.config.kinds import KINDS
from probegrid.config.schema import Config
from probegrid.methods.catalogue import catalogue
from probegrid.studies.defaults import complete_config

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
PAGES += [ROOT / "benchmarks/README.md", ROOT / "results/reference/README.md"]


def keys_of(node):
    if isinstance(node, dict):
        yield from node.get("properties", {})
        for child in node.values():
            yield from keys_of(child)


def quoted(page):
    return set(re.findall(r"`(\w+)`", (ROOT / "docs" / page).read_text()))


def test_the_config_page_has_every_key_and_kind():
    assert {*keys_of(Config.model_json_schema()), *KINDS} - quoted("config.md") == set()


def test_the_methods_page_has_every_probe_and_intervention():
    assert {*catalogue().probes, *catalogue().interventions} - quoted("methods.md") == set()


@pytest.mark.parametrize("path", [ROOT / "config.yaml", *sorted(ROOT.glob("examples/*.yaml"))])
def test_each_example_is_a_valid_config(path, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert complete_config(read_config(path), path.name).studies


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"""(?:\]\(|src=")(?!https?:)([^)"]+)""", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def config_around(snippet):
    """The least config that holds a snippet: some of its keys, some studies, or a study's keys."""
    study = {"name": "s", "kind": "pairs", "table": "a.tsv", "target": "VERB"}
    if isinstance(snippet, list):
        snippet = {"studies": snippet}
    elif "predictions" in snippet:
        snippet = {"studies": [{"name": "s", "kind": "behaviour", "suites": "a.csv", **snippet}]}
    elif not snippet.keys() & Config.model_fields.keys():
        snippet = {"studies": [study | snippet]}
    return {"models": ["owner/tiny"], "studies": [study], **snippet}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_snippet_is_a_valid_config(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my_methods.py").write_bytes((ROOT / "examples/my_methods.py").read_bytes())
    Path("run/checkpoint-1").mkdir(parents=True)
    Path("run/checkpoint-1/tokenizer.json").write_text("{}")
    # Those that are saved under a name are templates, which tests/generator runs.
    for text in re.findall(r"(?<!yaml`:\n\n)```yaml\n(.*?)```", page.read_text(), re.DOTALL):
        assert complete_config(config_around(yaml.safe_load(text)), page.name).studies


def commands(page):
    """The words of each shell command, in a block or within a sentence."""
    blocks = re.findall(r"```(?:sh|bash)\n(.*?)```", text := page.read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    lines += re.findall(r"(?<!`)`((?:probegrid|snakemake|make|python|--)[^`]*)`", text)
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def test_each_command_has_its_script_target_and_flags():
    own = "".join(path.read_text() for path in ROOT.glob("scripts/probegrid/cli/*.py"))
    flags = get_argument_parser().format_help() + own
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for page in PAGES:
        for program, *words in commands(page):
            source, where = flags, f"{page.name}: {program} {words}"
            if program == "python":
                script = words[1].replace(".", "/") + ".py" if words[0] == "-m" else words[0]
                file = ROOT / script.removeprefix("../")
                source = (
                    file if file.exists() else file.with_suffix("") / "__main__.py"
                ).read_text()
            elif program == "make":
                assert all("=" in word or word in targets for word in words), where
            elif program == "probegrid" and words and words[0][0] != "-":
                assert f'add_parser("{words[0]}"' in own, where
            for word in (program, *words):
                assert not word.startswith("--") or word in re.findall(r"--[\w-]+", source), where
                assert not re.fullmatch(r"examples/[a-z_/\d.]+", word) or (ROOT / word).exists()


def test_the_architecture_pages_code_and_files_are_the_real_ones():
    page = (ROOT / "docs/architecture.md").read_text()
    sources = [*ROOT.glob("scripts/probegrid/**/*.py"), *ROOT.glob("rules/*.smk")]
    lines = {line.strip() for path in sources for line in path.read_text().splitlines()}
    quoted_code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    assert {line.strip() for line in quoted_code.splitlines()} - lines == set()
    for name in re.findall(r"`(\w+/[\w/]+\.(?:py|smk))`", page):
        assert (ROOT / name).exists() or (ROOT / "scripts/probegrid" / name).exists(), name


def test_the_architecture_page_has_the_layers_and_counts_the_sweeps_files():
    page = (ROOT / "docs/architecture.md").read_text()
    (contract,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"][
        "contracts"
    ]
    rows = re.findall(r"^\| (`[\w`, ]+`) \|", page.partition("## The core types")[0], re.MULTILINE)
    assert [row.replace("`", "").replace(",", " |") for row in rows] == contract["layers"][:-2]
    files = set(re.findall(r"^\| \d+ \| `(.*?)`", page, re.MULTILINE))
    assert f"passes through {len(files)} files" in page
