"""What each version of RabbitMQ can do. Code asks `DELAYED_RETRY.include(version)`, and compares no numbers itself."""

from warren.api.values import NEWEST, Version, Versions

SUPPORTED = Versions((3, 13))
TESTED = ((3, 13, *NEWEST), (4, 2, *NEWEST), (4, 3, *NEWEST))
"""The newest release of each series that Warren is tested on."""

# Delivery limits

DEFAULT_DELIVERY_LIMIT = 20
"""RabbitMQ's own where it has one, and Warren's on every version."""
LIMITS_DELIVERIES_BY_DEFAULT = Versions((4,))
NEGATIVE_DELIVERY_LIMIT = Versions((4,))
"""A policy may have one. A node of 3.13 in the same cluster takes it for a limit of 0."""
UNLIMITED_AS_MINUS_ONE = Versions((4, 1, 5), before=(4, 3))
"""Earlier, -1 makes a queue's log grow without end. Later, a huge limit does the same as -1."""
COUNTS_EVERY_RETURN = Versions(before=(4, 3))
"""A nack counts towards the delivery limit, as a reject does."""

# Queues

DEAD_LETTERS_MAY_RETURN = Versions((3, 13, 3))
"""Earlier versions drop a rejected message that comes back to a queue that it has been dead-lettered from."""
TWO_PRIORITIES_IN_TURN = Versions((4,), before=(4, 3))
"""A quorum queue hands out, and expires, two messages of high priority and then one of normal priority."""
KEEPS_REFUSING_WITHOUT_A_LIMIT = Versions(before=(4, 1))
"""A full quorum queue may go on refusing its senders once its length limit is removed, but not once that is raised."""
DELAYED_RETRY = Versions((4, 3, 1))
QUORUM_CONSUMER_TIMEOUTS = Versions((4, 3))
"""Quorum queues enforce these themselves, and take them as arguments of the queue and of a consumer."""
STARTS_CONFIGURED = Versions((4, 2))
"""Earlier, a quorum queue is told its TTL and some other settings in a last step of the declare."""
POLICY_EXPIRES_BEATS_ARGUMENT = Versions(before=(4,))
"""On a quorum queue."""
MIRRORED_QUEUES = Versions(before=(4,))
CLASSIC_LEADER_LOCATOR = Versions((4,))
OLD_CLASSIC_SETTINGS = Versions(before=(4, 3))
"""The master locator, the queue mode and version 1 of the queue's store."""
TRANSIENT_QUEUES = Versions(before=(4, 3))
"""By default, a queue may be neither durable nor exclusive. Debian's build of 4.3 still permits it."""
CHECKS_NEWER_ARGUMENTS = Versions((4, 3))
"""Those for delayed retries, and a stream's filter size."""

# Routing

LIMITS_TOPIC_WILDCARDS = Versions((4, 3, 5))
PREDECLARED_SHOVEL_ENDS = Versions((4,))
LISTS_SHOVELS_THAT_ARE_DOWN = Versions((4,))
LOCAL_SHOVELS = Versions((4, 2))

# Protocols

NATIVE_AMQP_1_0 = Versions((4,))
"""Earlier, a plugin stores such a message as one of AMQP 0-9-1, with its sections in headers."""
RENEWS_TOKENS_OVER_AMQP_1_0 = Versions((4, 1))
REPLY_TO_AS_ADDRESS = Versions((4, 2))
"""Over AMQP 1.0, the `reply_to` of a 0-9-1 message reads `/queues/NAME`."""

# The cluster

LISTS_POLICY_IN_EFFECT = Versions((4,))
"""A list of queues without statistics has each quorum queue's effective policy, and not only its name."""
SHOWS_QUEUE_MEMBERS = Versions((3, 13, 7))
"""The management API tells the state of each member of a quorum queue."""
ALWAYS_HAS_MESSAGE_CONTAINERS = Versions((4,))
MAY_RUN_BESIDE_3_13 = Versions((4,), before=(4, 3))
UPGRADE_STOPS = ((3, 8), (3, 9), (3, 10), (3, 11), (3, 12), (3, 13), (4, 2))
"""An upgrade in place cannot skip these series, and leaves each only with its feature flags enabled."""


def default_delivery_limit(version: Version) -> int | None:
    """The limit of a quorum queue that neither a policy nor an argument gives one."""
    return DEFAULT_DELIVERY_LIMIT if LIMITS_DELIVERIES_BY_DEFAULT.include(version) else None
