import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from warren.cli.main import app, command_first
from warren.cli.output import table
from warren.kube.portforward import ServiceName, service_name
from warren.operations.transfer.looking import preview


def commands(command=None, path=()):
    command = command or typer.main.get_command(app)
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_help_has_an_example_whose_options_exist(path):
    shown = CliRunner().invoke(app, [*path, "--help"]).output
    example = shown.partition("Example:")[2].partition("\n\n")[0].split()
    assert example[: len(path) + 1] == ["warren", *path]
    assert all(word in shown.partition("Options:")[2] for word in example if word.startswith("--"))


def test_help_loads_no_heavy_library():
    script = "import sys, warren.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"aiohttp", "asyncio", "kopf", "kubernetes", "pika", "pydantic", "rich", "yaml"} & set(loaded)


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("dlq list q --header tenant", "KEY=VALUE"),
        ("dlq list q --reason bored", "delivery_limit"),
        ("dlq replay q --limit 0", "--limit"),
        ("dlq replay q --rate nan", "above 0"),
        ("status --amqp-url http://me:hunter2@localhost", "amqp://"),
        ("status --management-url http://localhost:port", "http://"),
        ("status -n Not/One", "namespace"),
    ],
)
def test_wrong_usage(line, saying):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == 2 and saying in result.output and "hunter2" not in result.output


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("-n team dlq list q", "dlq list q -n team"),
        ("--context=a -A -ojson status", "status --context=a -A -ojson"),
        ("-n team move -- -a b", "move -n team -- -a b"),
        ("--version", "--version"),
        ("-n", "-n"),
    ],
)
def test_kubectls_flags_may_come_first(given, read):
    assert command_first(given.split()) == read.split()


@pytest.mark.parametrize(
    ("host", "meant"),
    [
        ("mq.infra.svc", ServiceName("infra", "mq")),
        ("MQ.infra.svc.cluster.local.", ServiceName("infra", "mq")),
        ("mq-0.mq-nodes.infra.svc", ServiceName("infra", "mq-nodes", "mq-0")),
        ("mq.infra.svc.example.com", ServiceName("infra", "mq", certain=False)),
        ("mq.infra", ServiceName("infra", "mq", certain=False)),
        ("mq", ServiceName("home", "mq", certain=False)),
        ("mq.example.com", None),
        ("localhost", None),
        ("127.0.0.1", None),
        ("::1", None),
    ],
)
def test_which_hosts_are_services(host, meant):
    assert service_name(host, "home") == meant


def test_a_preview_is_short_and_cuts_no_character():
    assert preview(b"") == ""
    assert preview(("a" + "ř" * 1000).encode()) == "a" + "ř" * 127 + "…"
    assert preview(b"\x1f\x8b" * 500).startswith("(1,000 bytes, not text) 1f 8b")


def test_in_a_terminal_only_a_table_s_last_column_is_cut(monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")
    name = "[b]" + "n" * 40
    assert table(["A", "B"], [[name, "word " * 40]])[1] == f"{name}  word word word word wor…"


def test_a_table_lines_up_and_obeys_no_control_character():
    assert table(["A", "B"], [["日本", None], ["\n", "\x1b[2J\u202e"]]) == [
        "A     B",
        "日本  -",
        r"\n    \x1b[2J\u202e",
    ]
