"""Pure: what is wrong with a whole RabbitMQ, from its definitions or from a reading of it. Start at `report`."""
