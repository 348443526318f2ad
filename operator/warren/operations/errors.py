"""A user's mistake or a fault outside Warren: shown as one message, with no traceback."""


class Failure(Exception):
    """The message names the cause and the remedy. A command that ends with one has the exit code 1."""
