"""`warren drain`: moving what one RabbitMQ holds of the declared queues to another."""
