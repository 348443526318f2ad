"""`dlq list`."""

import codecs
from collections import Counter

from warren.api.base import Json
from warren.cli.commands.dlq import reading
from warren.cli.commands.dlq.options import ReadOptions
from warren.cli.commands.dlq.resolve import DeadLetters, dead_letters_of
from warren.cli.options import Output
from warren.cli.output import counted, note, print_json, say, table
from warren.messages.headers import as_text, death_of, id_of, original_key, reason_of
from warren.messages.message import Message
from warren.operations.session import Session

MAX_ROWS = 200
PREVIEW_BYTES = 256


def preview(body: bytes) -> str:
    cut = len(body) > PREVIEW_BYTES
    try:  # An incremental decoder allows the cut to fall inside a character.
        return codecs.getincrementaldecoder("utf-8")().decode(body[:PREVIEW_BYTES], not cut) + ("…" if cut else "")
    except UnicodeDecodeError:
        return f"({len(body):,} bytes, not text) {body[:16].hex(' ')}"


def summary(message: Message, delivery_limit: int | None) -> Json:
    death = death_of(message.headers, delivery_limit)
    return {
        "id": message.text("message_id"),
        "selector": id_of(message),
        "reason": death.reason,
        "died": death.time and f"{death.time:%Y-%m-%dT%H:%M:%SZ}",
        "attempts": death.attempts,
        "replays": death.replays,
        "routingKey": as_text(original_key(message)),
        "contentType": message.text("content_type"),
        "bytes": len(message.body),
        "preview": preview(message.body),
    }


async def list_dead_letters(
    session: Session, queue: str, from_queue: str | None, options: ReadOptions, output: Output
) -> None:
    dead = await dead_letters_of(session, queue, from_queue, options)
    work_queue = await dead.work_queue.find()
    reasons: Counter[str] = Counter()
    entries: list[Json] = []
    everything = output is Output.json or options.limit is not None

    def see(message: Message) -> None:
        reasons[reason_of(message.headers)] += 1
        if everything or len(entries) < MAX_ROWS:
            entries.append(summary(message, work_queue.settings.delivery_limit if work_queue else None))

    progress = await reading.read(dead, options, see)
    unread = progress.total - progress.examined
    if output is Output.json:
        print_json(
            {
                "queue": dead.work_queue.name,
                "deadLetterQueue": dead.queue.name,
                "count": progress.done,
                "unread": unread,
                "reasons": dict(reasons.most_common()),
                "messages": entries,
            }
        )
    else:
        _print(dead, reasons, entries, progress.total if unread else None)
        if hidden := progress.done - len(entries):
            note(f"{hidden:,} more are not shown. See them with --limit {progress.done} or -o json.")
    reading.finish(dead, progress)


def _print(dead: DeadLetters, reasons: Counter[str], entries: list[Json], cut_short_of: int | None) -> None:
    counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    heading = f"{counted(reasons.total(), 'dead letter')} of {dead.work_queue.name!r} in {dead.queue.name!r}"
    if cut_short_of:
        heading = f"Showing {reasons.total():,} of the {counted(cut_short_of, 'message')} in {dead.queue.name!r}"
    say(f"{heading}: {counts}" if counts else f"{heading}.")
    rows = [(e["selector"], e["reason"], e["died"], e["attempts"], e["preview"]) for e in entries]
    if rows:
        say("", *table(("ID", "REASON", "DIED", "ATTEMPTS", "BODY"), rows))
