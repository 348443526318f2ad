"""Reading and moving messages: finding the queues, checking them, and running the transfer."""
