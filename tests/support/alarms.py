"""A disk alarm that begins and ends when a test says so."""

import contextlib
import secrets

from tests.support.waiting import eventually
from warren.sandbox import HttpError

_FOLLOW_THE_FILE = """
spawn(fun() ->
    Until = fun Wait(Exists) ->
        case filelib:is_file("{file}") of Exists -> ok; _ -> timer:sleep(50), Wait(Exists) end
    end,
    Until(true), rabbit_disk_monitor:set_disk_free_limit(100000000000000),
    Until(false), rabbit_disk_monitor:set_disk_free_limit(50000000)
end).
"""


def _has_alarm(rabbitmq):
    try:
        rabbitmq.api.get("health", "checks", "alarms")
    except HttpError as error:
        if error.status != 503:
            raise
        return True
    return False


@contextlib.contextmanager
def disk_alarm(rabbitmq):
    """Gives the function that raises it. It lasts until the block ends.

    rabbitmqctl can take longer to start than a request may wait, so it only leaves a process that follows a file.
    """
    file = rabbitmq.directory / f"alarm-{secrets.token_hex(4)}"
    rabbitmq.ctl("eval", _FOLLOW_THE_FILE.format(file=file))

    def raise_it():
        file.touch()
        eventually(lambda: _has_alarm(rabbitmq))

    try:
        yield raise_it
    finally:
        file.unlink(missing_ok=True)
        eventually(lambda: not _has_alarm(rabbitmq))
