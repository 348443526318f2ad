"""Takes RabbitMQ from Debian unstable, which has releases that conda-forge lacks.

The package is all Erlang bytecode, so it runs on any Debian release. apt works here with lists of its own
and needs no root; it uses the mirror and proxy that the system is set up for, and checks the signature.
"""

import functools
import platform
import shutil
import tempfile
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from warren.sandbox.errors import Unavailable
from warren.sandbox.process import run

_run = functools.partial(run, error=Unavailable)

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_PRIVATE_APT = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Default-Release "";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Dir::Etc::SourceList "{work}/sources.list";
Dir::Etc::SourceParts "-";
Dir::Etc::Preferences "-";
Dir::Etc::PreferencesParts "-";
Dir::State::Lists "{work}/lists";
Dir::State::Status "/dev/null";
Dir::Cache "{work}";
"""


def unpack_rabbitmq(version: str, into: Path) -> None:
    """Leave RabbitMQ's `sbin`, `plugins` and `escript` in the new directory `into`."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb") and _KEYRING.exists()):
        raise Unavailable("it comes from Debian, and this machine lacks apt-get, dpkg-deb or Debian's keyring.")
    source = f"deb [signed-by={_KEYRING}] {_mirror()} unstable main\n"
    console = Console(stderr=True)
    with (
        tempfile.TemporaryDirectory(dir=into.parent) as directory,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        work = Path(directory)
        (work / "lists/partial").mkdir(parents=True)
        (work / "sources.list").write_text(source)
        (work / "apt.conf").write_text(_PRIVATE_APT.format(work=work))
        task = progress.add_task("Reading Debian's index", total=3)
        _run("apt-get", "-c", "apt.conf", "update", cwd=work)
        progress.update(task, advance=1, description="Downloading rabbitmq-server")
        _run("apt-get", "-c", "apt.conf", "download", "rabbitmq-server", cwd=work)
        progress.update(task, advance=1, description="Unpacking")
        package = next(work.glob("*.deb"))
        _run("dpkg-deb", "-x", package.name, "root", cwd=work)
        server = next(work.glob(f"root/usr/lib/rabbitmq/lib/rabbitmq_server-{version}.*"), None)
        if server is None:
            raise Unavailable(f"Debian unstable now has {package.name} instead.")
        shutil.copytree(server, into)


def _mirror() -> str:
    system = platform.freedesktop_os_release()
    if system["ID"] == "debian":
        suites = {system.get("VERSION_CODENAME"), "oldstable", "stable", "testing", "unstable", "sid"}
        fields = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
        for line in _run("apt-get", "indextargets", "--no-release-info", "--format", fields).splitlines():
            match line.split():
                case [uri, suite, "main"] if suite in suites and "debian" in uri:
                    return uri
    raise Unavailable("it comes from Debian, and this machine's apt sources name no Debian mirror.")
