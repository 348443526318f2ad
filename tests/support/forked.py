"""Runs `warren` in a fork of a process that has imported it, which spares each command most of a second."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import warren
from warren.cli.main import main

_PACKAGE = Path(warren.__file__).parent
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def _modules():
    files = (file.relative_to(_PACKAGE.parent) for file in sorted(_PACKAGE.rglob("[a-z]*.py")))
    return [".".join(file.with_suffix("").parts) for file in files if "runtime" not in file.parts]


_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, *_modules()])


def run(args, env, input=""):
    """Like `subprocess.run` with its output captured, except that Python's own variables in `env` have no effect."""
    with tempfile.TemporaryDirectory() as name:
        files = Path(name)
        (files / "stdin").write_text(input)
        child = _forks.Process(target=_command, args=([*map(str, args)], env, files))
        child.start()
        try:
            child.join()
        finally:
            child.kill()
        printed = ((files / stream).read_text() for stream in ("stdout", "stderr"))
        return subprocess.CompletedProcess(args, child.exitcode, *printed)


def _command(args, env, files):
    for descriptor, (stream, mode) in enumerate(_STREAMS.items()):
        file = (files / stream).open(mode)
        os.dup2(file.fileno(), descriptor)
        setattr(sys, stream, file)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["warren", *args]
    main()
