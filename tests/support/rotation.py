"""Rotations of a User's login under traffic, with the operator killed at each step. For real servers and memory."""

from tests.support import eventually, resource

SECRET = "app-rabbitmq"
ENV = [{"name": "AMQP_URL", "valueFrom": {"secretKeyRef": {"name": SECRET, "key": "uri"}}}]


def pod_template(**container):
    return {"spec": {"containers": [{"name": "app", "image": "app", **(container or {"env": ENV})}]}}


def application(**user):
    return [
        resource("Queue", "jobs"),
        resource("User", "app", consume=["jobs"], publish=[""], **user),
        resource("Worker", "app", queueRefs=[{"name": "jobs"}], template=pod_template(), minReplicas=1, maxReplicas=1),
    ]


def rotate(world, value, name="app"):
    world.patch("User", name, {"metadata": {"annotations": {"warren.dev/rotate": str(value)}}})


def logins(world):
    return sorted(user["name"] for user in world.api.get("users") if user["name"].startswith(f"{world.namespace}."))


def template_of(world, name="app"):
    return world.get("Deployment", name)["spec"]["template"]


class Pod:
    """Has the URI that the Secret held when it started, and starts again only when its Deployment is rolled."""

    def __init__(self, world):
        self._world, self._template = world, None
        self.starts = 0
        self.follow()

    def follow(self):
        if (template := template_of(self._world)) != self._template:
            self._template, self.uri = template, self._world.secret(SECRET)["uri"]
            self.starts += 1


def steps(world):
    """For each step of a rotation, where its write goes and how to know it."""
    secret = f"/secrets/{SECRET}"
    return [
        ("rabbitmq", "PUT", "/api/users/", b""),
        ("rabbitmq", "PUT", "/api/permissions/", b""),
        ("kubernetes", "PATCH", secret, b'"password"'),
        ("kubernetes", "PATCH", f"/{world.namespace}/deployments/app", b"secret-changed"),
        ("kubernetes", "PATCH", secret, b"since"),
        ("kubernetes", "PATCH", "/users/app/status", b"previousUsername"),
        ("kubernetes", "PATCH", secret, b"idle_since"),
        ("rabbitmq", "DELETE", "/api/users/", b""),
    ]


def rotate_with_kills(world, proxies, rounds, between, freeze):
    """Each round kills the operator at the next step's write, which lands all the same.

    `between` is called all the time. `freeze` stops the operator in its tracks, from inside a proxy.
    """

    def wait(condition):
        eventually(lambda: between() or condition(), 120, interval=0.05, explain=world.operator_log)

    for number in range(rounds):
        server, method, path, content = steps(world)[number % len(steps(world))]
        before, caught = world.secret(SECRET)["username"], []

        def catch(request, path=path, content=content, caught=caught):
            is_switch = content == b"since" and b'"password"' in request.body
            if not caught and path in request.path and content in request.body and not is_switch:
                caught.append(request)
                freeze()

        with proxies[server].before(catch, method=method):
            rotate(world, number)
            wait(lambda caught=caught: caught)
            world.operator.kill()
        world.operator.start()
        wait(lambda before=before: before not in logins(world))
        wait(lambda: "previousUsername" not in world.status("User", "app"))
        assert logins(world) == [world.secret(SECRET)["username"]] == [world.status("User", "app")["username"]]
