"""The docs against the code: manifests are accepted, reasons and fields are explained, and links lead somewhere."""

import re
import textwrap
from pathlib import Path

import pytest
import yaml

from warren.api.conditions import EventReason, Reason
from warren.api.crd import definition
from warren.api.kinds import KINDS
from warren.api.resource import parse
from warren.scaling.causes import Cause
from warren.topology.kinds import problems

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/**/*.md"))]
INSTALL_NOTES = ROOT / "charts/warren/templates/NOTES.txt"

YAML_BLOCK = re.compile(r"^ *```ya?ml\n(?P<body>.*?)^ *```", re.DOTALL | re.MULTILINE)
HERE_DOCUMENT = re.compile(r"<<-?['\"]?(\w+)[^\n]*\n(?P<body>.*?)^\s*\1$", re.DOTALL | re.MULTILINE)


def manual(name):
    return next(ROOT.glob(f"docs/*/{name}.md")).read_text()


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


def rows(text):
    """The code words in the first column of the tables."""
    cells = re.findall(r"^\| (.*?) \|", text, re.MULTILINE)
    return {word for cell in cells for word in re.findall(r"`(.*?)`", cell)}


def test_troubleshooting_has_each_reason_and_event_and_no_other():
    reasons, events = manual("troubleshooting").split("\n## By symptom")[0].split("\n## By event")
    assert rows(reasons) == set(Reason) - {Reason.READY}
    assert rows(events) == set(EventReason)


def test_each_scaling_rule_is_explained():
    assert set(Cause) - rows(manual("scaling")) == set()


def field_names(schema):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        yield name
        if name not in ("namespaceSelector", "template"):  # Kubernetes' own.
            yield from field_names(field)


@pytest.mark.parametrize("kind", KINDS.values(), ids=str)
def test_a_kinds_page_has_each_field(kind):
    (version,) = definition(kind)["spec"]["versions"]
    parts = version["schema"]["openAPIV3Schema"]["properties"]
    opening, fields, _, status = re.split(r"\n## (?:Fields|Tasks|Status)\n", manual(kind.name.lower()))
    assert f"`{kind.short_name}`" in opening
    assert set(field_names(parts["spec"])) - set(re.findall(r"\w+", " ".join(rows(fields)))) <= {"name", "namespace"}
    explained = {"conditions", "observedGeneration", *re.findall(r"`(\w+)`", status)}
    assert set(parts["status"]["properties"]) - explained == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
