"""Exit codes. A `Failure` of an operation ends a command with 1."""

INTERRUPTED = 130
"""The exit code after Ctrl-C, as shells have it."""
