"""Which messages RabbitMQ confirmed, and which of them came out again."""

from collections import Counter
from dataclasses import dataclass, field

# A step can copy a message once: while two bindings overlap, or when it restarts a consumer.
COPIES_PER_STEP = 1


@dataclass
class Ledger:
    """A message's body is its flow's name and a number. `confirmed` gives the step during which each was sent."""

    discards: tuple[str, ...] = ()
    confirmed: dict[str, str] = field(default_factory=dict)
    received: Counter = field(default_factory=Counter)

    def missing(self):
        return [body for body in list(self.confirmed) if body not in self.received]

    def lost(self):
        return [body for body in self.missing() if flow_of(body) not in self.discards]

    def copies(self):
        return sum(self.received.values()) - len(self.received)

    def faults(self, steps):
        found = []
        if lost := self.lost():
            groups = Counter(f"{flow_of(body)!r} sent during {self.confirmed[body]!r}" for body in lost)
            details = ", ".join(f"{count} of {group}" for group, count in groups.items())
            found.append(f"Lost {len(lost)} of {len(self.confirmed)} confirmed messages: {details}.")
        for body, count in self.received.most_common(1):
            if count - 1 > steps * COPIES_PER_STEP:
                found.append(f"The message {body!r} came {count} times in {steps} steps.")
        if not self.confirmed:
            found.append("No message was confirmed, so the row shows nothing.")
        return found


def flow_of(body):
    return body.partition(" ")[0]
