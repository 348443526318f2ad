"""Time and memory at the usual size, at ten times that, just below each limit, and over it.

Each case runs in a new process. Its input is made beforehand, and only reading that input is timed.
"""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from warren import limits
from warren.api.endpoint import Endpoint
from warren.api.resource import parse
from warren.broker import snapshot
from warren.broker.errors import BrokerError
from warren.broker.management import Management
from warren.manifests import files, syntax
from warren.manifests.errors import UnreadableFile
from warren.topology import kinds
from warren.topology.model.objects import Entity, Key, Policy
from warren.topology.policies.matching import Matcher


def queue(**spec):
    return json.dumps({"apiVersion": "warren.dev/v1", "kind": "Queue", "metadata": {"name": "q"}, "spec": spec})


def bound(count, length=8):
    keys = [f"{number:0{length}}" for number in range(count)]
    return queue(bindings=[{"exchange": "x", "routingKeys": keys[at : at + 250]} for at in range(0, count, 250)])


def binding_rows(count, length=8):
    row = {"source": "x", "vhost": "/", "destination": "q", "destination_type": "queue", "arguments": {}}
    keys = (f"{number:0{length}}" for number in range(count))
    return json.dumps([{**row, "routing_key": key, "properties_key": key} for key in keys], separators=(",", ":"))


def read_resource(path):
    resource = parse(json.loads(path.read_text()))
    kinds.expand(resource)
    return not resource.problems


def read_reply(path):
    async def serve(reader, writer):
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            wanted = b"/api/bindings" in await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + (b"" if wanted else b"[]"))
            with path.open("rb") as file:
                while wanted and (chunk := file.read(2**16)):
                    writer.write(chunk)
                    await writer.drain()
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            endpoint = Endpoint(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", None, "", "")
            async with Management(endpoint) as management:
                with contextlib.suppress(BrokerError):
                    return await snapshot.read_structure(management, "/")

    return asyncio.run(main())


def try_on_1000_names(path):
    pattern, name = json.loads(path.read_text())
    matcher = Matcher({"p": Policy("p", pattern, "all", 0, {})})
    found = [matcher.matching(Entity(Key("queue", f"{name}{number}"), "quorum")) for number in range(1000)]
    return not any(match.doubt for matches in found for match in matches)


def read_file(path):
    with contextlib.suppress(UnreadableFile):
        return syntax.parse(files.read_text(str(path)), "file")


def alternatives(count):
    return json.dumps([f"^(?:{'|'.join(f'queue{number}' for number in range(count))})$", "queue"])


def nested(levels):
    return "[" * levels + "]" * levels


def aliased(count):
    return f"a: &a {'x' * 990}\nb: [{'*a,' * count}]"


# Each has its reader, what makes its input, and the sizes: usual, ten times that, just below the limit, over it.
CASES = {
    "Spec, levels": (read_resource, lambda n: queue(arguments={"x": json.loads(nested(n - 1))}), (3, 30, 32, 33)),
    "Spec, entries": (read_resource, lambda n: queue(arguments={"x": [{}] * n}), (100, 1000, 19_990, 300_000)),
    "Spec, KiB": (read_resource, lambda n: queue(arguments={"x": "x" * 1024 * n}), (2, 20, 255, 1024)),
    "Bindings": (read_resource, bound, (10, 100, limits.BINDINGS, 13_000)),
    "Bindings with 200-byte keys": (read_resource, lambda n: bound(n, 200), (10, 100, 1290, 1400)),
    "Reply, bindings": (read_reply, binding_rows, (2000, 20_000, 110_000, 300_000)),
    "Reply, long bindings": (read_reply, lambda n: binding_rows(n, 250), (2000, 20_000, 53_000, 80_000)),
    "Pattern, names listed": (try_on_1000_names, alternatives, (10, 100, 6000, 7000)),
    "Pattern that backtracks, letters in a name": (
        try_on_1000_names,
        lambda n: json.dumps(["^(?!x)(a|aa)+$", "a" * n]),
        (2, 10, 13, 200),
    ),
    "File, MiB": (read_file, lambda n: f"- {'x' * 61}\n" * (n * 2**14 - 1), (1, 10, 64, 65)),
    "File, values": (read_file, lambda n: '{"a":[' + "0," * n + "0]}", (50_000, 500_000, 9_999_000, 10_000_001)),
    "File, levels": (read_file, nested, (9, 90, 100, 100_000)),
    "File, aliases of 1 kB": (read_file, aliased, (100, 1000, 19_900, 20_100)),
}


def mebibytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, path):
    before, started = mebibytes("VmRSS"), time.process_time()
    accepted = CASES[name][0](Path(path))
    cost = f"{time.process_time() - started:.2f} s, {max(0, mebibytes('VmHWM') - before):.0f} MiB"
    print(cost if accepted else f"refused in {cost}")


def main():
    print("| Input | Usual | Ten times | Just below the limit | Over it |\n" + "| --- " * 5 + "|")
    for name, (_, make, sizes) in CASES.items():
        cells = []
        for size in sizes:
            with tempfile.NamedTemporaryFile("w") as file:
                file.write(make(size))
                file.flush()
                command = [sys.executable, "-m", "benchmarks.limits", name, file.name]
                cells.append(f"{size:,}: {subprocess.check_output(command, text=True).strip()}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
