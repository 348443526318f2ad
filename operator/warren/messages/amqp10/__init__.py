"""As much of AMQP 1.0 as moving a message needs. RabbitMQ 4 serves it on the same port as AMQP 0-9-1.

A message has to stay the bytes that its publisher sent, and the client libraries decode it. Those for Python also
need a C compiler to install.
"""
