"""`dlq list` and `dlq summary`."""

from warren.cli.commands.dlq import reading
from warren.cli.commands.dlq.options import ReadOptions
from warren.cli.options import Output
from warren.cli.output import note, print_json, say, table
from warren.messages.summary import HEADER_PREFIX, Summary
from warren.operations.session import Session
from warren.operations.transfer.looking import Listing, timestamp

MAX_ROWS = 200
MAX_GROUPS = 50


async def list_dead_letters(
    session: Session, name: str, from_queue: str | None, options: ReadOptions, output: Output
) -> None:
    look = await reading.prepare(session, name, from_queue, options)
    everything = output is Output.json or options.limit is not None
    listing = Listing(await look.letters.delivery_limit(), None if everything else MAX_ROWS)
    progress = await reading.read(look, options, listing.add)
    entries, reasons = listing.entries(), dict(listing.reasons.most_common())
    if output is Output.json:
        print_json({**reading.totals(look, progress), "reasons": reasons, "messages": entries})
        return reading.finish(look, progress)
    if look.letters.are_unroutable:
        counts, columns = "", {"ID": "selector", "ROUTING-KEY": "routingKey", "TIMESTAMP": "died", "BODY": "preview"}
    else:
        counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
        columns = {"ID": "selector", "REASON": "reason", "DIED": "died", "ATTEMPTS": "attempts", "BODY": "preview"}
    say(reading.heading(look, progress) + (f": {counts}" if counts else "."))
    if entries:
        say("", *table(list(columns), ([entry[key] for key in columns.values()] for entry in entries)))
    if hidden := progress.done - len(entries):
        note(f"{hidden:,} more are not shown. See them with --limit {progress.done} or -o json.")
    return reading.finish(look, progress)


async def summarize_dead_letters(
    session: Session, name: str, from_queue: str | None, by: str, options: ReadOptions, output: Output
) -> None:
    look, summary = await reading.prepare(session, name, from_queue, options), Summary(by)
    progress = await reading.read(look, options, summary.add)
    groups = summary.groups()
    if output is Output.json:
        rows = [
            {"value": each.value, "count": each.count, "first": timestamp(each.first), "last": timestamp(each.last)}
            for each in groups
        ]
        print_json({**reading.totals(look, progress), "by": by, "groups": rows})
        return reading.finish(look, progress)
    say(f"{reading.heading(look, progress)}.")
    if groups:
        lines = [
            (f"{each.count:,}", timestamp(each.first), timestamp(each.last), '""' if each.value == "" else each.value)
            for each in groups[:MAX_GROUPS]
        ]
        say("", *table(("COUNT", "FIRST", "LAST", by.removeprefix(HEADER_PREFIX).upper()), lines))
    if len(groups) > MAX_GROUPS:
        note(f"{len(groups) - MAX_GROUPS:,} smaller groups are not shown. See them with -o json.")
    return reading.finish(look, progress)
