"""The manual against the code. `tools.reference` generates its tables, and another test fails if one is stale."""

import re
import textwrap
from pathlib import Path

import pytest
import yaml

from tools import reference
from warren.api.kinds import KINDS
from warren.api.resource import parse
from warren.topology.kinds import problems

ROOT = Path(__file__).parents[3]
MANUAL = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(MANUAL.rglob("*.md")), *sorted(ROOT.glob("examples/**/*.md"))]
INSTALL_NOTES = ROOT / "charts/warren/templates/NOTES.txt"

YAML_BLOCK = re.compile(r"^ *```ya?ml\n(?P<body>.*?)^ *```", re.DOTALL | re.MULTILINE)
HERE_DOCUMENT = re.compile(r"<<-?['\"]?(\w+)[^\n]*\n(?P<body>.*?)^\s*\1$", re.DOTALL | re.MULTILINE)


def manifests(page):
    text = page.read_text()
    found = [
        document
        for block in (*YAML_BLOCK.finditer(text), *HERE_DOCUMENT.finditer(text))
        for document in yaml.safe_load_all(textwrap.dedent(block["body"]))
        if isinstance(document, dict) and str(document.get("apiVersion")).startswith("warren.dev/")
    ]
    written = re.findall(r"apiVersion\W+warren", text)
    assert len(found) == len(written), f"{page.name} has a manifest outside its YAML blocks and here-documents"
    return found


def test_every_manifest_is_valid(plane):
    found = [(page.name, manifest) for page in (*PAGES, INSTALL_NOTES) for manifest in manifests(page)]
    assert len(found) > 15
    for page, manifest in found:
        assert problems(parse(manifest)) == (), page
        manifest["metadata"]["namespace"] = "default"
        assert plane.api.apply(manifest, dry_run=True), page


@pytest.mark.parametrize("kind", KINDS.values(), ids=str)
def test_a_kinds_page_has_its_short_name_fields_and_status(kind):
    text = (MANUAL / f"reference/{kind.name.lower()}.md").read_text()
    assert f"`{kind.short_name}`" in text
    assert [block["request"] for block in reference.BLOCK.finditer(text)] == [f"fields {kind}", f"status {kind}"]


@pytest.mark.parametrize("kind", KINDS.values(), ids=str)
def test_a_part_of_a_spec_on_a_kinds_page_has_only_its_fields(kind):
    page = MANUAL / f"reference/{kind.name.lower()}.md"
    whole = next(each for each in manifests(page) if each["kind"] == kind.name)
    parts = [block["body"] for block in YAML_BLOCK.finditer(page.read_text()) if block["body"].startswith("spec:")]
    for part in (*parts, "spec: {misspelt: 1}"):
        found = " ".join(map(str, parse(whole | yaml.safe_load(part)).problems))
        assert ("unknown field" in found) == (part not in parts), part


def test_the_index_leads_to_every_page():
    indexes = list(MANUAL.rglob("README.md"))
    listed = {(index.parent / path).resolve() for index in indexes for path, _ in links(index)}
    assert set(MANUAL.rglob("*.md")) - listed == {MANUAL / "README.md"}


def test_the_source_files_that_the_internals_name_exist():
    text = "".join((MANUAL / f"internals/{name}.md").read_text() for name in ("architecture", "contributing"))
    named = set(re.findall(r"`(\w+/[\w/]+\.py)`", text))
    missing = {path for path in named if not ((ROOT / path).exists() or (ROOT / "operator/warren" / path).exists())}
    assert missing == {"api/parameter.py", "topology/kinds/parameter.py"}, "Only the example of a new kind is made up."


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
