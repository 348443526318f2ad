"""`make matrix`: plays the rows, prints each verdict and a summary, and exits with 1 if a row failed."""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time

from tests.matrix.rows import ROWS
from tests.matrix.run import AT_ONCE, describe, run, script, summary
from tests.support import VERSIONS
from tests.tools import ROOT

_IN_MEMORY = "/dev/shm"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.matrix", description=__doc__)
    parser.add_argument("--rabbitmq", choices=VERSIONS, default="4.3")
    parser.add_argument("--commit", help="whose operator, command and CRDs to test; by default the work tree's")
    parser.add_argument("--rows", default="", help="a regular expression that selects rows by name")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=AT_ONCE)
    parser.add_argument("--list", action="store_true", help="print the rows' names, and play none")
    parser.add_argument("--show", action="store_true", help="print the rows' resources and steps, and play none")
    options = parser.parse_args()
    rows = [row for row in ROWS if re.search(options.rows, row.name)]
    if not rows:
        parser.error(f"no row matches {options.rows!r}: see --list")
    if options.list or options.show:
        print(*(script(row) if options.show else row.name for row in rows), sep="\n")
        return 0

    began, results = time.monotonic(), []
    logs = ROOT / "build/matrix" / f"logs-{options.commit or 'tree'}-{options.rabbitmq}"
    logs.mkdir(parents=True, exist_ok=True)
    # On a busy disk RabbitMQ takes too long to make and delete queues.
    if shutil.disk_usage(_IN_MEMORY).free > 4 * 2**30:
        tempfile.tempdir = _IN_MEMORY
    settings = {"logs": logs, "seed": options.seed, "commit": options.commit, "at_once": options.at_once}
    for result in run(rows, options.rabbitmq, **settings):
        results.append(result)
        print(describe(result), flush=True)
    print(f"\n{summary(results)}")
    print(f"It took {time.monotonic() - began:.0f} s, and {sum(os.times()[:4]):.0f} s of a core.")
    print(f"The logs are in {logs}.")
    return int(any(result.faults for result in results))


if __name__ == "__main__":
    sys.exit(main())
