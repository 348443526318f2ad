"""RabbitMQ as a pod with no image of its own: the sandbox's copy, mounted into the base image."""

from tools.node.images import BASE
from warren.sandbox import programs


def pod() -> dict:
    installation = programs.rabbitmq("4.3")
    cache = str(programs.cache_directory())
    env = {
        "PATH": f"{installation.erlang}:/usr/bin:/bin",
        "HOME": "/tmp",
        "ERL_AFLAGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
        "RABBITMQ_NODENAME": "rabbit@localhost",
        "RABBITMQ_CONFIG_FILES": "/etc/rabbitmq/conf.d",
        "RABBITMQ_ENABLED_PLUGINS": "rabbitmq_management",
        "RABBITMQ_ENABLED_PLUGINS_FILE": "/tmp/enabled_plugins",
        "RABBITMQ_MNESIA_BASE": "/tmp/data",
        "RABBITMQ_LOG_BASE": "/tmp",
        "RABBITMQ_LOGS": "-",
    }
    container = {
        "name": "rabbitmq",
        "image": BASE,
        "command": [str(installation.scripts / "rabbitmq-server")],
        "env": [{"name": name, "value": value} for name, value in env.items()],
        "volumeMounts": [{"name": "programs", "mountPath": cache, "readOnly": True}],
    }
    return {"containers": [container], "volumes": [{"name": "programs", "hostPath": {"path": cache}}]}
