"""When Workers are scaled and their queues are read. What is done then is in `warren.operations.scale`."""
