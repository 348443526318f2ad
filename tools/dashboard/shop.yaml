# The shop that `make dashboard` shows. shop.py publishes to it.
apiVersion: warren.dev/v1
kind: Exchange
metadata:
  name: orders
spec:
  type: topic
  unroutableQueue: orders.unrouted
---
# Steady traffic, which its workers keep up with.
apiVersion: warren.dev/v1
kind: Queue
metadata:
  name: emails
spec:
  retry:
    delays: [10s, 1m]
  bindings:
    - exchange: orders
      routingKeys: ["order.*"]
---
apiVersion: warren.dev/v1
kind: Worker
metadata:
  name: mailer
spec:
  queueRefs:
    - name: emails
  minReplicas: 1
  maxReplicas: 3
  scaleDownDelay: 20s
  template:
    spec:
      containers:
        - name: mailer
          image: warren-example-worker:dev
          command: [sh, -c, exec python examples/worker.py >/dev/null]
          env:
            - name: QUEUE
              value: emails
---
# A backlog that drains, and comes back.
apiVersion: warren.dev/v1
kind: Queue
metadata:
  name: invoices
spec:
  bindings:
    - exchange: orders
      routingKeys: ["invoice.due"]
---
apiVersion: warren.dev/v1
kind: Worker
metadata:
  name: invoicer
spec:
  queueRefs:
    - name: invoices
  messagesPerReplica: 300
  maxReplicas: 4
  scaleDownDelay: 15s
  template:
    spec:
      containers:
        - name: invoicer
          image: warren-example-worker:dev
          command: [sh, -c, exec python examples/worker.py >/dev/null]
          env:
            - name: QUEUE
              value: invoices
---
# Most of its jobs fail, in several ways.
apiVersion: warren.dev/v1
kind: Queue
metadata:
  name: payments
spec:
  deliveryLimit: 2
  bindings:
    - exchange: orders
      routingKeys: ["payment.#"]
---
apiVersion: warren.dev/v1
kind: Worker
metadata:
  name: cashier
spec:
  queueRefs:
    - name: payments
  minReplicas: 1
  maxReplicas: 1
  template:
    spec:
      containers:
        - name: cashier
          image: warren-example-worker:dev
          command: [sh, -c, exec python examples/worker.py >/dev/null]
          env:
            - name: QUEUE
              value: payments
---
# A risk: RabbitMQ deletes it, with its messages, once it has been unused for a day.
apiVersion: warren.dev/v1
kind: Queue
metadata:
  name: exports
spec:
  extraPolicy:
    expires: 86400000
  bindings:
    - exchange: orders
      routingKeys: ["report.#"]
---
apiVersion: warren.dev/v1
kind: Queue
metadata:
  name: audit-log
spec:
  type: stream
  maxBytes: 50Mi
  bindings:
    - exchange: orders
      routingKeys: ["order.#"]
