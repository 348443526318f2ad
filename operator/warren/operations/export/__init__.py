"""What the operator would give an empty RabbitMQ, as a definitions file. Start at `planning`."""
