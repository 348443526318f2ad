# What this release and each later one is given, beside a Broker. Changing it means recording again.
apiVersion: warren.dev/v1
kind: Exchange
metadata: {name: orders}
spec: {type: topic, unroutableQueue: unroutable}
---
apiVersion: warren.dev/v1
kind: Exchange
metadata: {name: owned}
spec: {type: fanout, deletionPolicy: Delete}
---
# This Queue and the next have the same settings, and so share a policy.
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: emails}
spec:
  deliveryLimit: 3
  bindings: [{exchange: orders, routingKeys: [order.paid, order.shipped]}]
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: invoices}
spec: {deliveryLimit: 3}
---
# Its resource is deleted, and its queue stays in that policy.
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: retained}
spec: {deliveryLimit: 3}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: unlimited}
spec: {deadLetter: {enabled: false}}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: classic}
spec: {type: classic, maxLength: 1k, messageTTL: 7d, deadLetter: {queue: graveyard}}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: history}
spec: {type: stream, maxAge: 7d}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: owned}
spec: {deletionPolicy: Delete}
---
# Its resource is deleted while no operator runs.
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: leaving}
spec: {deletionPolicy: Delete}
---
apiVersion: warren.dev/v1
kind: Binding
metadata: {name: owned}
spec: {exchange: orders, toQueue: invoices, routingKeys: [order.billed]}
---
apiVersion: warren.dev/v1
kind: Vhost
metadata: {name: owned}
spec: {name: WORLD-owned, deletionPolicy: Delete, description: A preview, limits: {maxQueues: 50}}
---
apiVersion: warren.dev/v1
kind: User
metadata: {name: mailer}
spec:
  consume: [emails]
  publish: [orders]
  topicPermissions: [{exchange: orders, write: '^order\.'}]
---
apiVersion: warren.dev/v1
kind: User
metadata: {name: owned}
spec: {consume: [invoices]}
---
apiVersion: warren.dev/v1
kind: Worker
metadata: {name: mailer}
spec:
  queueRefs: [{name: emails}]
  messagesPerReplica: 1
  template:
    spec:
      containers:
        - name: mailer
          image: mailer:1
          envFrom: [{secretRef: {name: mailer-rabbitmq}}]
---
# These hold their dead letters: the first while nothing is bound to its exchange, the next while held.dlq is missing.
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: held-for-exchange}
spec: {deadLetter: {exchange: failures}}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: held}
spec: {}
---
apiVersion: warren.dev/v1
kind: Exchange
metadata: {name: failures}
spec: {type: fanout}
