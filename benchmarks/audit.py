"""Time and memory of `warren audit` for 1,000 and for 10,000 queues: python -m benchmarks.audit

Each queue has a policy and a binding of its own, and a dead-letter route through one shared exchange, which every
tenth queue lacks a binding on. The audit includes an upgrade, so it judges each queue on two versions.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.import_scaling import definitions

SIZES = (1_000, 10_000)
RUNS = 3
MOST_GROWTH = 12
MOST_MIB = 300


def write(file: Path, size: int) -> None:
    export = definitions(size)
    names = [queue["name"] for queue in export["queues"]]
    export["queues"].append({"vhost": "/", "name": "dead", "durable": True, "arguments": {}})
    export["bindings"] += (
        {"vhost": "/", "source": "failed", "destination": "dead", "destination_type": "queue", "routing_key": name}
        for number, name in enumerate(names)
        if number % 10
    )
    file.write_text(json.dumps(export, indent=2))


def measure(file: Path, size: int) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "warren", "audit", str(file), "--rabbitmq", "4.3", "-o", "json"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        output.seek(0)
        if status or sum(b'"DeadLettersUnroutable"' in line for line in output) != size // 10:
            sys.exit(f"The audit of {size} queues did not find the faults that were planted.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    results = []
    print("| Queues | CPU s | Peak MiB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for size in SIZES:
            write(file := Path(directory, "definitions.json"), size)
            results.append(min(measure(file, size) for _ in range(RUNS)))
            print(f"| {size:,} | {results[-1][0]:.1f} | {results[-1][1]:.0f} |", flush=True)
    (small, _), (large, peak) = results
    print(f"Ten times the queues took {large / small:.1f} times as long.")
    if large > MOST_GROWTH * small or peak > MOST_MIB:
        sys.exit(f"The limits are {MOST_GROWTH} times and {MOST_MIB} MiB.")


if __name__ == "__main__":
    main()
