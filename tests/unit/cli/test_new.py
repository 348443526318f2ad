import typing
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from warren.cli.commands.new.clients import CLIENTS
from warren.cli.commands.new.command import ClientName
from warren.cli.main import app


def warren(*args):
    return CliRunner().invoke(app, args)


@pytest.mark.parametrize("name", ["emails", "no", "a.b-c", "x" * 63])
@pytest.mark.parametrize("client", typing.get_args(ClientName))
def test_what_new_prints_passes_strict_validation(client, name, tmp_path):
    printed = warren("new", name, "--for", client).stdout
    (tmp_path / "new.yaml").write_text(printed)
    checked = warren("validate", "--strict", str(tmp_path / "new.yaml"))
    assert checked.exit_code == 0, checked.output
    assert {each["kind"] for each in yaml.safe_load_all(printed)} == {"Exchange", "Queue", "User", "Worker"}
    assert f'"{name}"' in printed.partition("---")[0]


def test_each_client_can_be_asked_for_and_has_its_page():
    assert tuple(CLIENTS) == typing.get_args(ClientName)
    assert set(CLIENTS) <= {page.stem for page in (Path(__file__).parents[3] / "docs/guides/clients").iterdir()}
    assert warren("new", "a").stdout == warren("new", "a", "--for", "Pika").stdout


@pytest.mark.parametrize(
    ("args", "saying"),
    [
        (["Emails"], "must be a Kubernetes name"),
        (["a\nkind: Secret"], "must be a Kubernetes name"),
        (["amq.jobs"], "amq."),
        (["1st", "--for", "dramatiq"], "starts with a digit"),
        (["a", "--for", "kafka"], "celery"),
    ],
)
def test_a_name_that_cannot_work_is_refused_with_nothing_printed(args, saying):
    result = warren("new", *args)
    assert result.exit_code and not result.stdout
    assert saying in f"{result.stderr} {result.exception}"
