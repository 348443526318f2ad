"""Keeps rotating a User's login, and logs in with what its Secret holds."""

import contextlib
import itertools

from tests.support.rotation import SECRET, Pod, application, logins, rotate
from tools.chaos import promises
from tools.chaos.run import DISTURBANCES
from warren.sandbox import HttpError
from warren.sandbox.management import Management

_TAGS = ["management"]


class Rotation:
    """The world's Broker has to log in as an administrator."""

    def __init__(self, run, world, cluster):
        self._run, self._world, self._nodes = run, world, cluster.nodes
        self._numbers, self.passwords = itertools.count(), set()
        world.settle(application(tags=_TAGS), timeout=180)
        self._pod = Pod(world)

    def start(self):
        self._run.repeat(self._log_in, every=1, until=self._run.over)
        return self._run.repeat(self._rotate, every=20, until=self._run.faults_over)

    def finish(self):
        self._run.expect(promises.ROTATION, self._is_settled, self._describe)
        before = self._world.secret(SECRET)
        self._rotate()
        self._run.expect(
            promises.ROTATION, lambda: self._world.secret(SECRET) != before and self._is_settled(), self._describe
        )
        self._run.counts["passwords that the rotated User had"] = len(self.passwords)

    def _rotate(self):
        if self._run.upgraded.is_set():
            self._world.apply(application(tags=_TAGS, rotation={"overlap": "5s"}))
            rotate(self._world, next(self._numbers))

    def _is_settled(self):
        secret = self._world.secret(SECRET)
        return logins(self._world) == [secret["username"]] and self._pod.uri == secret["uri"]

    def _describe(self):
        return f"RabbitMQ has {logins(self._world)}, and the User says {self._world.status('User', 'app')}"

    def _log_in(self):
        """One node may be behind the others, so it takes two to refuse a login."""
        self._pod.follow()
        secret = self._world.secret(SECRET)
        self.passwords.add(secret["password"])
        if sum(_refuses(node, secret) for node in self._nodes) > 1 and self._world.secret(SECRET) == secret:
            self._run.violate(promises.ROTATION, f"the login of the Secret is refused: {self._describe()}")


def _refuses(node, secret):
    with contextlib.suppress(*DISTURBANCES):
        try:
            Management(node.management_url, secret["username"], secret["password"]).get("whoami")
        except HttpError as error:
            return error.status == 401
    return False
