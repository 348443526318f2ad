"""Runs inside `warren sandbox --apply tools/dashboard/shop.yaml --run-workers`."""

import argparse
import contextlib
import subprocess
import sys
import threading
from pathlib import Path

from tools.dashboard.shop import publish_until, report_pods_ready_until


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshots", type=Path, metavar="FOLDER", help="photograph every page, and then end")
    folder, stopped = parser.parse_args().screenshots, threading.Event()
    for work in (publish_until, report_pods_ready_until):
        threading.Thread(target=work, args=[stopped]).start()
    command = [sys.executable, "-m", "warren", "dashboard", *(["--no-browser"] if folder else [])]
    with subprocess.Popen(command, stdout=subprocess.PIPE if folder else None, text=True) as dashboard:
        try:
            if dashboard.stdout:
                from tools.dashboard.screenshots import photograph

                photograph(dashboard.stdout.readline().strip(), folder)
            else:
                with contextlib.suppress(KeyboardInterrupt):
                    sys.exit(dashboard.wait())
        finally:
            stopped.set()
            dashboard.terminate()


if __name__ == "__main__":
    main()
