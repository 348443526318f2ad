"""The whole sandbox: control plane, RabbitMQ, operator, and a Broker `default` that joins them."""

import contextlib
import os
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from warren.api.conditions import ready_condition
from warren.api.kinds import BROKER
from warren.api.resource import Ref
from warren.manifests.loading import Manifests
from warren.sandbox import programs
from warren.sandbox.applying import Setup
from warren.sandbox.control_plane import ControlPlane
from warren.sandbox.errors import SandboxError, Unavailable
from warren.sandbox.kubeapi import Object
from warren.sandbox.operator import Operator
from warren.sandbox.plugins import Plugins
from warren.sandbox.ports import LOOPBACK
from warren.sandbox.process import BROKER_OVERRIDES
from warren.sandbox.rabbitmq import LINK_PLUGINS, RabbitMQ

# One resource can be refused for a moment, until another that was applied with it is in effect.
_STALLED_SECONDS = 8.0


@dataclass(frozen=True)
class Stack:
    plane: ControlPlane
    rabbitmq: RabbitMQ
    operator: Operator
    variables: dict[str, str]
    """What tells a program where the sandbox is."""

    def check(self) -> None:
        """Raise SandboxError if a part has died."""
        plane = self.plane
        for part in (plane.etcd, plane.apiserver, plane.controller_manager, self.rabbitmq.server):
            part.check()
        self.operator.process.check()

    def wait_until(self, done: Callable[[], object], what: str, timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not done():
            self.check()
            if time.monotonic() > deadline:
                log = self.operator.process.tail(15)
                raise SandboxError(f"Waited {timeout:g} s for {what}. The operator's log ends:\n{log}")
            time.sleep(0.1)

    def wait_ready(self, kind: str, name: str, *, or_reason: str | None = None) -> Object:
        """Wait until the resource's current generation is Ready, and return that condition."""
        ready: Object = {}

        def done() -> bool:
            found = self.plane.api.get(kind, name)
            status = found.get("status", {})
            if status.get("observedGeneration") != found["metadata"]["generation"]:
                return False
            ready.update(ready_condition(status) or {})
            return bool(ready) and (ready["status"] == "True" or ready["reason"] == or_reason)

        try:
            self.wait_until(done, f"{kind} {name} to be Ready")
        except SandboxError as error:
            raise SandboxError(f"{error}\n{kind} {name} says: {ready.get('message', 'nothing')}") from error
        return ready

    def wait_all_ready(self, resources: Sequence[Ref]) -> None:
        """It gives up early if one is Stalled, and nothing changes any more."""
        unready: dict[Ref, Object] = {}
        changed_at = time.monotonic()

        def done() -> bool:
            nonlocal unready, changed_at
            before, unready = unready, self._conditions_of_unready(resources)
            if unready != before:
                changed_at = time.monotonic()
            is_stalled = any("Stalled" in conditions for conditions in unready.values()) and all(unready.values())
            if is_stalled and time.monotonic() - changed_at > _STALLED_SECONDS:
                raise SandboxError("Not everything can become Ready.")
            return not unready

        try:
            self.wait_until(done, "everything to be Ready", 120 + len(resources))
        except SandboxError as error:
            causes = (f"{ref}: {_cause(conditions.get('Ready'))}" for ref, conditions in unready.items())
            raise SandboxError("\n".join([str(error), *causes])) from None

    def _conditions_of_unready(self, resources: Sequence[Ref]) -> dict[Ref, Object]:
        """By their type. A resource has none while its status is about an earlier generation."""
        found: dict[Ref, Object] = {ref: {} for ref in resources}
        for kind in {ref.kind for ref in resources}:
            for body in self.plane.api.items(kind, None):
                metadata, status = body["metadata"], body.get("status", {})
                ref = Ref(kind, metadata["namespace"], metadata["name"])
                if ref in found and status.get("observedGeneration") == metadata["generation"]:
                    found[ref] = {each["type"]: each for each in status.get("conditions", ())}
        return {ref: each for ref, each in found.items() if each.get("Ready", {}).get("status") != "True"}

    def environment(self) -> dict[str, str]:
        """The user's own, less what leads to another cluster or broker. Their python stays ahead of ours."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(("KUBE", *BROKER_OVERRIDES))}
        path = [str(self.plane.bin), env.get("PATH", os.defpath), str(Path(sys.executable).parent)]
        direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), LOOPBACK]))
        return env | self.variables | {"PATH": os.pathsep.join(path), "no_proxy": direct, "NO_PROXY": direct}

    def write_shell_file(self) -> Path:
        """A file to `source`, which points a shell at this sandbox."""
        tools = f"{self.plane.bin}:{Path(sys.executable).parent}"
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in self.variables.items())
        path = self.plane.directory / "env.sh"
        path.write_text(f'unset {" ".join(BROKER_OVERRIDES)}\n{exports}export PATH={shlex.quote(tools)}:"$PATH"\n')
        return path


def _cause(ready: Object | None) -> str:
    return f"{ready['reason']}: {ready['message']}" if ready else "The operator has not seen it yet."


@contextlib.contextmanager
def running(
    version: str, say: Callable[[str], None], plugins: Sequence[str] = (), manifests: Manifests | None = None
) -> Iterator[Stack]:
    """All of Warren's resources among the manifests are Ready when it yields."""
    programs.kubernetes()
    version, manifests = _available_version(version, say), manifests or Manifests()
    extra = Plugins.of(plugins, version)
    say(f"Starting etcd, kube-apiserver, RabbitMQ {version} and the operator on loopback...")
    with (
        contextlib.closing(RabbitMQ(version, plugins=[*LINK_PLUGINS, *extra.names], config=extra.config)) as rabbitmq,
        contextlib.ExitStack() as parts,
    ):
        rabbitmq.launch()
        plane = parts.enter_context(contextlib.closing(ControlPlane()))
        operator = parts.enter_context(contextlib.closing(Operator(plane.operator_kubeconfig, early=True)))
        plane.start()
        operator.start()
        rabbitmq.wait()
        setup = Setup.of(manifests, rabbitmq)
        variables = {
            "KUBECONFIG": str(plane.kubeconfig),
            "KUBECACHEDIR": plane.env["KUBECACHEDIR"],
            "AMQP_URL": rabbitmq.uri(setup.default_vhost),
            "MANAGEMENT_URL": rabbitmq.management_url.replace("//", f"//{rabbitmq.username}:{rabbitmq.password}@"),
            **{f"{protocol.upper()}_PORT": str(port) for protocol, port in extra.ports.items()},
        }
        stack = Stack(plane, rabbitmq, operator, variables)
        try:
            _apply(stack, setup, manifests)
            yield stack
        except Exception:
            stack.check()  # If a part has died, report that rather than the client error that it caused.
            raise


def _apply(stack: Stack, setup: Setup, manifests: Manifests) -> None:
    for vhost in setup.vhosts:
        stack.rabbitmq.api.put("vhosts", vhost)
    stack.plane.api.apply(setup.prerequisites)
    resources = (document for ref, document in manifests.documents.items() if ref.kind != BROKER.name)
    for document in (*manifests.others, *resources):
        body, metadata = document.body, document.body.get("metadata")
        if not (body.get("apiVersion") and body.get("kind") and isinstance(metadata, dict) and metadata.get("name")):
            continue  # Such as a kustomization.yaml in the same directory.
        try:
            stack.plane.api.apply(body)
        except SandboxError as error:
            raise SandboxError(
                f"{document.start}: The API server refused this. Correct it, or leave it out. {error}"
            ) from None
    stack.wait_all_ready(setup.resources)


def _available_version(version: str, say: Callable[[str], None]) -> str:
    try:
        programs.rabbitmq(version)
    except Unavailable as error:
        if version != "4.3":
            raise
        say(f"{error}\nUsing RabbitMQ 4.2, which has no delayed retries: a failed job comes back at once.")
        programs.rabbitmq("4.2")
        return "4.2"
    return version
