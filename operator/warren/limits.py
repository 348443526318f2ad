"""The limits on all that comes from outside. A test keeps docs/reference/limits.md the same."""

KIB = 2**10
MIB = 2**20

# The spec of one resource.
SPEC_DEPTH = 32
SPEC_VALUES = 20_000
SPEC_BYTES = 256 * KIB
BINDINGS = 5_000
# Its status records each binding with its exchange, key and arguments, and during an edit the old ones too.
# All that has to fit into etcd's 1.5 MiB beside the spec and kubectl's copy of it.
BINDINGS_BYTES = 400 * KIB

# All the patterns of one Worker, once RE2 has compiled them.
WORKER_PATTERN_INSTRUCTIONS = 250_000

# Replies from the API server and from RabbitMQ. What is nested deeper is read as null.
REPLY_DEPTH = 64
# A larger page of a Kubernetes list is asked for again with fewer objects.
PAGE_BYTES = 2 * MIB
BROKER_LIST_BYTES = 32 * MIB
BROKER_LIST_VALUES = 1_000_000
BROKER_OBJECT_BYTES = 2 * MIB

# The pattern of a policy that is not Warren's.
PATTERN_BYTES = 64 * KIB
PATTERN_STEPS = 50_000
# Also for one pattern of a Worker, on all the names in a vhost.
SLOW_PATTERN_SECONDS = 0.25

# One file that is given to a command.
FILE_BYTES = 64 * MIB
FILE_SEPARATORS = 10_000_000
FILE_DEPTH = 100
FILE_ALIASED_CHARACTERS = 20_000_000
