"""Converts the queues and exchanges of the source, each with the policy in effect on it."""

from collections.abc import Iterator

from warren.api import versions
from warren.api.base import Json
from warren.api.broker import DEFAULT_POLICY_PRIORITY
from warren.api.names import DeadLetterExchange, is_wait_queue, is_warrens_exchange
from warren.api.policy_keys import NEWEST, policy_key
from warren.importers import source
from warren.importers.policies import Policies, plain
from warren.importers.queue_fields import AddNote, queue_fields
from warren.importers.resources import ImportedResource
from warren.importers.source import Level, Source
from warren.topology import kinds
from warren.topology.flow.routing import BUILT_IN
from warren.topology.model.desired import BrokerFacts
from warren.topology.model.objects import Entity, Key, Snapshot
from warren.topology.policies.effective import Effects, lost_keys, same
from warren.topology.policies.shared import is_warrens

SERVER_NAMED = "left out, as the broker named it for one client's connection."
_TRANSIENT = (
    "Warren keeps only durable objects from an export, that are not exclusive or auto-delete. Leave it to the "
    "application that declares it, or make it durable in the source."
)


class Entities:
    def __init__(self, found: Source, *, source_major: int | None, target_major: int | None) -> None:
        self._found = found
        self._source_major, self._target_major = source_major, target_major
        self.policies = Policies(found, found.policies.values())
        self.operator_policies = Policies(found, found.operator_policies.values())
        self.in_effect: dict[str | None, dict[Key, tuple[Entity, Json]]] = {}
        """By vhost, each queue and exchange with the policy keys in effect on it."""
        # In an export from a broker that Warren has run on: where its own exchanges lead.
        self._warren_routes = {
            (b.vhost, b.exchange, str(b.arguments.get("x-last-death-queue", ""))): b.destination
            for b in found.bindings
            if is_warrens_exchange(b.exchange)
        }

    def exchanges(self) -> Iterator[ImportedResource]:
        declared = dict(self._found.exchanges)
        # RabbitMQ's own exchanges are in no export, but a policy can give them settings.
        for binding in self._found.bindings:
            if own := BUILT_IN.get(Key("exchange", binding.exchange)):
                origin = binding.origin.unnamed()
                exchange = source.Exchange(
                    origin=origin, vhost=binding.vhost, name=binding.exchange, type=own.type, internal=own.internal
                )
                declared.setdefault((binding.vhost, binding.exchange), exchange)
        for exchange in declared.values():
            if exchange.name and not is_warrens_exchange(exchange.name) and (imported := self._exchange(exchange)):
                yield imported

    def queues(self) -> Iterator[ImportedResource]:
        # Wait queues come back with the retry.delays of their Queue.
        own = (queue for queue in self._found.queues.values() if not is_wait_queue(queue.name))
        return filter(None, map(self._queue, own))

    def _note_adder(self, item: source.Queue | source.Exchange) -> AddNote:
        return lambda level, message: self._found.note_about(level, item.origin, item.kind, item.name, message)

    def _in_effect(self, item: source.Queue | source.Exchange, entity: Entity) -> tuple[source.Policy | None, Json]:
        """The policy, and those of its keys and the operator policy's that do something."""
        add_note, is_queue = self._note_adder(item), entity.key.kind == "queue"
        policy = self.policies.in_effect(item.vhost, entity)
        imposed = self.operator_policies.in_effect(item.vhost, entity) if is_queue else None
        definition = policy.definition if policy else {}
        snapshot = Snapshot(operator_policies={imposed.name: plain(imposed)} if imposed else {})
        # Where the version is unknown, a key is kept if any version lets it win, and 3 lets the most.
        effects = Effects(snapshot, (self._source_major or 3,))
        on_target = Effects(snapshot, (self._target_major or 3,))
        bare, keys = Entity(entity.key, entity.type), {}
        for key in {**definition, **(imposed.definition if imposed else {})}:
            if not policy_key(key).concerns(entity.key.kind):
                continue
            value = effects.value(bare, key, definition).value
            winner = effects.value(entity, key, definition)
            if same(key, value, winner.value):
                keys[key] = value
                if not same(key, value, (later := on_target.value(entity, key, definition)).value):
                    message = f"on RabbitMQ {self._target_major} the {later.source} beats the policy's {key}."
                    add_note(Level.LOST, f"{message} Before you upgrade, declare the queue again without it.")
            else:
                add_note(Level.SOURCE_PROBLEM, f"the {winner.source} beats the policy's {key}, which is left out.")
        if imposed:
            add_note(Level.NOTE, f"the operator policy {imposed.name!r} is folded in, and stays on the broker too.")
        if policy and is_warrens(policy.name):
            add_note(Level.NOTE, "managed by Warren already. A Broker with another id needs warren.dev/take-over.")
        elif policy and keys and policy.priority >= DEFAULT_POLICY_PRIORITY:
            add_note(
                Level.NOTE, f"the Broker's policyPriority must be above {policy.priority}, that of {policy.name!r}."
            )
        self.in_effect.setdefault(item.vhost, {})[entity.key] = entity, keys
        return policy, dict(keys)

    def _exchange(self, exchange: source.Exchange) -> ImportedResource | None:
        entity = Entity(Key("exchange", exchange.name), exchange.type, exchange.arguments, exchange.internal)
        policy, keys = self._in_effect(exchange, entity)
        if exchange.name.startswith("amq.") and not keys:
            return None
        if exchange.transient and not exchange.origin.name:
            self._note_adder(exchange)(Level.LOST, _TRANSIENT)
            return None
        base = {"type": exchange.type, "internal": exchange.internal, "arguments": exchange.arguments}
        alternate = keys.pop("alternate-exchange", None)
        warren_queue = self._warren_routes.get((exchange.vhost, str(alternate), ""))
        if alternate == exchange.name:
            self._note_adder(exchange)(
                Level.SOURCE_PROBLEM, "it is its own alternate exchange, which does nothing and is left out."
            )
            alternate = None
        fields = {"unroutableQueue": warren_queue} if warren_queue else {"alternateExchange": alternate}
        imported = _imported(
            "Exchange", exchange, {k: v for k, v in {**base, **fields, "extraPolicy": keys}.items() if v}
        )
        return self._checked(imported, exchange, policy)

    def _type(self, queue: source.Queue) -> str:
        if queue.type:
            is_unread = (queue.vhost, queue.name) in self._found.typed_by_key_only and not queue.origin.name
            if is_unread and queue.type != "classic":
                self._note_adder(queue)(
                    Level.SOURCE_PROBLEM,
                    f"its type {queue.type} is kept, but RabbitMQ reads only the argument x-queue-type when it loads a "
                    "file. On a broker that loaded this one, it may be classic, and show as a Mismatch.",
                )
            return queue.type
        vhost = self._found.vhosts.get(queue.vhost or "/")
        default = vhost.default_queue_type if vhost and vhost.default_queue_type != "undefined" else None
        whose, default = ("vhost", default) if default else ("broker", self._found.default_queue_type)
        if default in ("quorum", "stream") and not queue.transient:
            self._note_adder(queue)(
                Level.NOTE,
                f"no type is stated, so the {whose}'s default is taken, {default}. A queue that is "
                "older than that default is classic, and will show as a Mismatch.",
            )
            return default
        if not default and queue.origin.name and not queue.transient:
            self._note_adder(queue)(
                Level.NOTE,
                "no type is stated, so classic is taken. If its vhost or the broker has another default_queue_type, "
                "it will show as a Mismatch: import the broker's definitions with it.",
            )
        return "classic"

    def _queue(self, queue: source.Queue) -> ImportedResource | None:
        add_note = self._note_adder(queue)
        arguments = {key: value for key, value in queue.arguments.items() if key.startswith("x-")}
        if ignored := ", ".join(key for key in queue.arguments if key not in arguments):
            add_note(Level.SOURCE_PROBLEM, f"RabbitMQ ignores arguments without x-, so these are left out: {ignored}.")
        entity = Entity(Key("queue", queue.name), self._type(queue), arguments)
        if queue.name.startswith("amq."):
            add_note(Level.NOTE, SERVER_NAMED)
            return None
        policy, keys = self._in_effect(queue, entity)
        if queue.transient and not queue.origin.name:
            add_note(Level.LOST, _TRANSIENT)
            return None
        keys = self._mirroring(keys, add_note)
        base: Json = {"type": entity.type} if entity.type != "quorum" else {}
        base |= {"arguments": arguments} if arguments else {}
        unmanaged = _imported("Queue", queue, {**base, "managePolicy": False})
        has_no_limit = entity.type == "quorum" and "delivery-limit" not in keys and "x-delivery-limit" not in arguments
        # Without a policy it stays without one, unless an upgrade to RabbitMQ 4 would give it a delivery limit.
        if not keys and not (has_no_limit and (self._source_major or 4) < 4):
            return self._checked(unmanaged, queue, None)
        if has_no_limit and self._source_major is None:
            add_note(
                Level.NOTE,
                "no delivery limit is stated, so none is set. RabbitMQ 4 has one of 20 by default: give --rabbitmq 4 "
                "to keep that.",
            )
        fields = queue_fields(
            entity,
            keys,
            limits_by_default=versions.LIMITS_DELIVERIES_BY_DEFAULT.include((self._source_major or 0,)),
            warren_queue=self._dead_letter_queue(queue, keys.get("dead-letter-exchange")),
            add_note=add_note,
        )
        return self._checked(_imported("Queue", queue, {**base, **fields}), queue, policy, otherwise=unmanaged)

    def _dead_letter_queue(self, queue: source.Queue, exchange: object) -> str | None:
        """Where the queue's dead letters end, if the exchange is Warren's."""
        found = DeadLetterExchange.named(exchange)
        return self._warren_routes.get((queue.vhost, found.chain[-1].name, queue.name)) if found else None

    def _mirroring(self, keys: Json, add_note: AddNote) -> Json:
        rest = {key: value for key, value in keys.items() if not key.startswith("ha-")}
        if rest == keys:
            return keys
        if (self._target_major or 0) < 4:
            add_note(Level.NOTE, "mirroring (ha-*) is kept. RabbitMQ 4 refuses it: give --rabbitmq 4 to leave it out.")
            return keys
        add_note(
            Level.LOST,
            "RabbitMQ 4 has no mirroring (ha-*), so a classic queue lives on one node. "
            "To replicate it, declare a quorum queue under a new name.",
        )
        return rest

    def _checked(
        self,
        imported: ImportedResource,
        item: source.Queue | source.Exchange,
        policy: source.Policy | None,
        otherwise: ImportedResource | None = None,
    ) -> ImportedResource | None:
        add_note = self._note_adder(item)
        read, problems = imported.parsed()
        if problems and otherwise and not otherwise.parsed()[1]:
            add_note(Level.LOST, f"left to its policy, so keep that. It does not fit a Queue: {problems[0]}.")
            return otherwise
        if problems:
            add_note(Level.LOST, f"left out, as Warren would refuse it: {problems[0]}.")
            return None
        mirrored = any(key.startswith("ha-") for key in imported.spec.get("extraPolicy", ()))
        main = kinds.expand(read, BrokerFacts(version=versions.SUPPORTED.since if mirrored else NEWEST)).main
        foreign = policy if policy and not is_warrens(policy.name) else None
        if foreign and main and main.definition and (hidden := lost_keys(plain(foreign), main.definition, item.kind)):
            imported.spec["overridePolicies"] = True
            add_note(Level.NOTE, f"overridePolicies is set, as these keys of its policy give way: {', '.join(hidden)}.")
        return imported


def _imported(kind: str, item: source.Queue | source.Exchange, spec: Json) -> ImportedResource:
    spec |= {"durable": False} if not item.durable else {}
    spec |= {"autoDelete": True} if item.auto_delete else {}
    return ImportedResource(kind, item.origin, item.origin.name or item.name, spec, item.vhost, item.name)
