"""The steps of the guide for moving to another RabbitMQ."""

from tests.support.waiting import eventually


def point_at(world, rabbitmq):
    """Point the Broker `default` at it, and keep the earlier one as `old`. Returns a client of the new one."""
    rabbitmq.api.put("vhosts", world.vhost)
    world.put_secret("new", username=rabbitmq.username, password=rabbitmq.password)
    address = {"managementUrl": rabbitmq.management_url, "amqpUrl": rabbitmq.amqp_url}
    world.settle(world.broker("old"), world.broker(credentialsSecretRef={"name": "new"}, **address))
    there = world.status("Broker", "default")["rabbitmq"]
    for name in (queue["metadata"]["name"] for queue in world.items("Queue")):
        eventually(lambda name=name: world.status("Queue", name).get("ownership", {}).get("rabbitmq") == there)
        world.wait_ready("Queue", name)
    return world.connect(uri=rabbitmq.uri(world.vhost))
