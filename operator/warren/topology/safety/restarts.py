"""Which links a step restarts, and whether they then lose what waits for them.

Any changed write of a policy restarts the links of all the exchanges that it governs, and so does a write of their
upstream. A link that stops deletes its queue on the upstream, unless it was started with the cleanup mode `never`.
Any changed write of a shovel restarts it.

An exchange link that is stopped while it starts leaves its connection open, with a consumer that nobody reads. That
keeps a prefetch of messages on the upstream until somebody closes it.
"""

from collections.abc import Callable, Collection
from functools import cached_property

from warren.api.risks import Risk, RiskReason
from warren.topology.claims.desired_state import DesiredState
from warren.topology.flow.shovels import Shovel
from warren.topology.kinds import uris
from warren.topology.kinds.federation import federated, upstreams_of
from warren.topology.kinds.links import CLEANUP_MODE, NAMESAKE, SHOVEL, UPSTREAM, Link
from warren.topology.model.objects import OPERATOR_POLICY, POLICY, Key
from warren.topology.model.steps import DeletePolicy, PutPolicy, Step, Write
from warren.topology.policies.effective import Effects
from warren.topology.policies.shared import is_warrens
from warren.topology.safety import overlay

_STOP_FIRST = "Stop the publishers until that queue is empty"
_RESTARTS_NAMESAKE = (
    "RabbitMQ would restart the links of the upstreams of this name in every vhost. One in another vhost was started "
    "without resource-cleanup-mode: never, and would drop the messages that wait for it. Use another name for a new "
    "upstream, or have the broker's administrator see that nothing waits for those links."
)


def _exchanges(keys: Collection[Key]) -> str:
    names = ", ".join(repr(key.name) for key in sorted(keys))
    return f"the federated exchange{'s' if len(keys) > 1 else ''} {names}"


class Restarts:
    def __init__(self, state: DesiredState) -> None:
        self._state = state
        self._snapshot = state.snapshot

    def loss(self, step: Step) -> tuple[Risk, tuple[Key, ...]] | None:
        """What the step's restarts lose, and the links concerned. To delete a link asks for it to stop."""
        links: tuple[Key, ...]
        found: Link | None = self._snapshot.objects.get(step.key) if isinstance(step, Write) else None
        if isinstance(step, Write) and step.key.kind in (SHOVEL, UPSTREAM):
            if step.result and step.key.kind == UPSTREAM and self._snapshot.has(Key(NAMESAKE, step.key.name)):
                return Risk(RiskReason.LINK_RESTART, _RESTARTS_NAMESAKE), (step.key,)
            if not (found and step.result):
                return None
            judge = self._of_shovel if step.key.kind == SHOVEL else self._of_upstream
            message, links = judge(step.key, found, step.result), (step.key,)
        else:
            exchanges = self._restarted(step, self._fragile)
            links = (*exchanges, *(upstream for key in exchanges for upstream in self._fragile[key]))
            message = self._drops_buffer(exchanges) if exchanges else None
        return (Risk(RiskReason.LINK_RESTART, message), links) if message else None

    def interrupted(self, step: Step) -> str | None:
        """The exchanges whose links this step would stop while they start, in words."""
        if isinstance(step, Write) and step.key.kind == UPSTREAM:
            exchanges = {key for key, upstreams in self._starting.items() if step.key in upstreams}
        else:
            exchanges = self._restarted(step, self._starting)
        return _exchanges(exchanges) if exchanges else None

    @cached_property
    def _linked(self) -> dict[Key, dict[Key, Link]]:
        """The federated exchanges, each with its upstreams. A federated queue has no buffer."""
        exchanges = ((key, keys) for key, keys in federated(self._snapshot).items() if key.kind == "exchange")
        return {key: upstreams_of(self._snapshot, keys) for key, keys in exchanges}

    @cached_property
    def _fragile(self) -> dict[Key, list[Key]]:
        """The exchanges with a link that deletes its buffer when it stops. One that is down cannot."""
        return self._with_links(lambda link, serves: link.may_run(serves) and not link.keeps_buffer)

    @cached_property
    def _starting(self) -> dict[Key, list[Key]]:
        return self._with_links(lambda link, serves: serves in link.starting)

    def _with_links(self, is_wanted: Callable[[Link, str], bool]) -> dict[Key, list[Key]]:
        found = {
            exchange: [key for key, link in upstreams.items() if is_wanted(link, str(exchange))]
            for exchange, upstreams in self._linked.items()
        }
        return {exchange: upstreams for exchange, upstreams in found.items() if upstreams}

    def _restarted(self, step: Step, exchanges: Collection[Key]) -> set[Key]:
        """Those of the exchanges whose policy the step writes or replaces."""
        entities = self._snapshot.entities
        match step:
            case PutPolicy(policy) if exchanges:
                # A name that joins this policy has to leave its present one next.
                present = (entities[key].policy for key in step.added if key in entities)
                policies = {policy.name, *(name for name in present if name and is_warrens(name))}
                return {key for key in exchanges if key in step.added or entities[key].policy in policies}
            case DeletePolicy(name):
                return {key for key in exchanges if entities[key].policy == name}
            case Write(key) if exchanges and key.kind in (POLICY, OPERATOR_POLICY):
                later = overlay.after(self._snapshot, [step])
                was, will = self._state.effects, Effects(later)
                pairs = ((entities[each], later.entities[each]) for each in exchanges)
                return {
                    old.key
                    for old, new in pairs
                    if (was.policy(old), was.operator_policy(old)) != (will.policy(new), will.operator_policy(new))
                }
        return set()

    def _drops_buffer(self, exchanges: Collection[Key]) -> str:
        return (
            f"RabbitMQ would restart the link of {_exchanges(exchanges)}. It was started without "
            "resource-cleanup-mode: never, so it would delete its queue on the upstream, whose name starts with "
            f"'federation:', with the messages that wait there. {_STOP_FIRST}."
        )

    def _of_upstream(self, key: Key, old: Link, new: Link) -> str | None:
        if restarted := [exchange for exchange, upstreams in self._fragile.items() if key in upstreams]:
            return self._drops_buffer(restarted)
        if not (served := [exchange for exchange, upstreams in self._linked.items() if key in upstreams]):
            return None
        waiting = f"Messages for {_exchanges(served)} wait in a queue on the upstream"
        if changed := old.changed_buffer_arguments(new.value):
            return (
                f"{waiting}. RabbitMQ cannot change the {changed[0]} of that queue, so it would have to be deleted "
                f"with those messages, and made again. {_STOP_FIRST}."
            )
        if not old.keeps_buffer and {**old.value, CLEANUP_MODE: "never"} == new.value:
            return self._drops_buffer(served)  # Its links are down, but one may come up before this write.
        sources = [(each.value.get("exchange"), uris.vhosts(each.value.get("uri"))) for each in (old, new)]
        if sources[0] != sources[1]:
            return (
                f"{waiting}. With another exchange or vhost the link would use another queue, and leave those "
                f"messages behind. {_STOP_FIRST}, and delete it afterwards."
            )
        return None

    def _of_shovel(self, key: Key, old: Link, new: Link) -> str | None:
        if not old.may_run():
            return None
        shovel = Shovel.of(key.name, old.vhost, old.value)
        queue = self._snapshot.entities.get(shovel.source) if shovel.source else None
        if shovel.has_temporary_queue:
            lost = "delete the temporary queue through which it reads its source exchange, with the messages"
        elif queue and queue.auto_delete:
            lost = f"delete its source, the auto-delete {queue.key}, with the messages"
        elif queue and queue.type == "stream":
            lost = f"lose its place in the stream {queue.key.name!r}, and so skip or repeat the messages"
        else:
            return None
        return f"RabbitMQ would restart the shovel, and {lost} that wait there. Stop the publishers until none waits."
