"""Warren: RabbitMQ queues, routing and workers as Kubernetes resources."""

__version__ = "0.2.0"
