"""`make matrix`: plays the rows, prints each verdict and a summary, and exits with 1 if a row failed."""

import argparse
import os
import re
import shutil
import sys
import time

from tests.matrix.rows import ROWS
from tests.matrix.run import AT_ONCE, describe, run, script, summary
from tests.matrix.stack import Stack
from tests.support import VERSIONS
from tests.tools import ROOT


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
    with Stack(options.rabbitmq, options.commit) as stack:
        stack.callback(shutil.copy, stack.operator.log, logs)
        stack.callback(shutil.copy, stack.rabbitmq.server.log, logs)
        for result in run(stack, rows, seed=options.seed, at_once=options.at_once):
            results.append(result)
            print(describe(result), flush=True)
    print(f"\n{summary(results)}")
    print(f"It took {time.monotonic() - began:.0f} s, and {sum(os.times()[:4]):.0f} s of a core.")
    print(f"The operator was restarted {stack.restarts} times. The logs are in {logs}.")
    return int(any(result.faults for result in results))


if __name__ == "__main__":
    sys.exit(main())
