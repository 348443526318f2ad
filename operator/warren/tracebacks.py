"""Letting go of what a failed connection leaves behind."""


def drop(error: BaseException | None) -> None:
    """Take the tracebacks off an error and its causes.

    asyncio and aiohttp keep an error in the very frames that its traceback holds, and with them a TLS buffer of
    256 KiB. Python collects such cycles by the number of new objects, not their size, so a quiet process keeps them.
    """
    while error and error.__traceback__:
        error.__traceback__ = None
        drop(error.__context__)
        error = error.__cause__
