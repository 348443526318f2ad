from pathlib import Path

import pytest

from warren.api import crd

CRDS = Path(__file__).parents[3] / "crds"


def test_the_files_are_fresh():
    assert {path.name: path.read_text() for path in CRDS.iterdir()} == crd.files(), "run `make manifests`"


def undescribed(schema, path):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        if name != "metadata":
            yield from [f"{path}.{name}"] * (not field.get("description"))
            yield from undescribed(field, f"{path}.{name}")


@pytest.mark.parametrize("definition", crd.definitions(), ids=lambda each: each["spec"]["names"]["kind"])
def test_kubectl_explain_has_words_for_every_field(definition):
    assert list(undescribed(definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "")) == []
