"""The manual against the code."""

import re
from pathlib import Path

import pytest

from probegrid.config.defaults import complete_config
from probegrid.config.files import read_config
from probegrid.config.registry import INTERVENTIONS, KINDS, PROBES
from probegrid.config.schema import Config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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
    assert {*PROBES, *INTERVENTIONS} - quoted("methods.md") == set()


@pytest.mark.parametrize("path", [ROOT / "config.yaml", *sorted(ROOT.glob("examples/*.yaml"))])
def test_each_example_is_a_valid_config(path):
    assert complete_config(read_config(path), path.name).studies


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_architecture_pages_code_and_files_are_the_real_ones():
    page = (ROOT / "docs/architecture.md").read_text()
    sources = [*ROOT.glob("scripts/probegrid/**/*.py"), *ROOT.glob("rules/*.smk")]
    lines = {line.strip() for path in sources for line in path.read_text().splitlines()}
    quoted_code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    assert {line.strip() for line in quoted_code.splitlines()} - lines == set()
    for name in re.findall(r"`(\w+/[\w/]+\.(?:py|smk))`", page):
        assert (ROOT / name).exists() or (ROOT / "scripts/probegrid" / name).exists(), name
