"""What a run must show."""

import statistics

NO_LOSS = "no confirmed message is lost"
ARRIVAL = "each message reaches a consumer, or a queue where a user would look"
NO_RECREATION = "no queue is recreated"
NO_406 = "no application gets a 406"
NO_ZERO = "no Worker with work in hand reaches zero"
NO_DOUBLE_START = "no Job is started without a message for it"
COMMANDS = "warren replace and warren drain finish when they are run again"
ROTATION = "a rotation finishes, and the Secret's login always works"
PAUSE = "a Worker whose jobs all fail is paused, and resumes"
RECOVERY = "all is truly Ready within two resync intervals of the last fault"
NO_LEFTOVER = "a Delete that can reach its broker leaves nothing behind"
FLAT = "the operator's memory, tasks and sockets are flat"
NO_CRASH = "the operator logs no traceback and no password"

ALL = (
    NO_LOSS,
    ARRIVAL,
    NO_RECREATION,
    NO_406,
    NO_ZERO,
    NO_DOUBLE_START,
    COMMANDS,
    ROTATION,
    PAUSE,
    RECOVERY,
    NO_LEFTOVER,
    FLAT,
    NO_CRASH,
)

# How much the median of the run's last quarter may exceed that of its second: a factor, and then a margin.
_SLACK = {"MiB": (1.05, 0), "tasks": (1, 3), "sockets": (1, 3)}


def courses(samples):
    """For each measure, how it went in words, and whether that is flat."""
    quarter = len(samples) // 4
    for unit, (factor, margin) in _SLACK.items():
        values = [sample[unit] for sample in samples]
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        course = f"{unit}: {early:g} in the second quarter, {late:g} in the last, {max(values):g} at most"
        yield course, late <= early * factor + margin


def faults_in_log(log, passwords):
    if tracebacks := log.count("Traceback (most recent call last)"):
        yield f"{tracebacks} tracebacks"
    if any(password in log for password in passwords):
        yield "a password"
