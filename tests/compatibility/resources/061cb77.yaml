# What this release added. Changing it means recording again. The Secret `far` leads to the vhost WORLD-far.
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: retrying}
spec:
  retry: {delays: [1s, 45s, 1s]}
  bindings: [{exchange: amq.topic, routingKeys: [retry.quorum]}]
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: retrying-classic}
spec:
  type: classic
  retry: {delays: [45s, 1s]}
  bindings: [{exchange: amq.topic, routingKeys: [retry.classic]}]
---
# Its resource is deleted, and its retries go on.
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: retained-retrying}
spec:
  retry: {delays: [1s, 45s, 1s]}
  bindings: [{exchange: amq.topic, routingKeys: [retry.retained]}]
---
apiVersion: warren.dev/v1
kind: Policy
metadata: {name: owned}
spec: {pattern: '^app\.', definition: {max-length: 100}, deletionPolicy: Delete}
---
apiVersion: warren.dev/v1
kind: Policy
metadata: {name: caps}
spec: {pattern: '^app\.', definition: {max-length: 1000}, operator: true}
---
apiVersion: warren.dev/v1
kind: SuperStream
metadata: {name: owned}
spec: {name: clicks, partitions: 2, maxAge: 7d, deletionPolicy: Delete}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: shovelled}
spec: {}
---
apiVersion: warren.dev/v1
kind: Shovel
metadata: {name: owned}
spec:
  source: {queue: outbox, uriSecretRef: {name: far}}
  destination: {queue: shovelled}
  prefetch: 10
  deletionPolicy: Delete
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: tapped}
spec: {}
---
apiVersion: warren.dev/v1
kind: Shovel
metadata: {name: tap}
spec:
  source: {exchange: amq.fanout, routingKey: all, uriSecretRef: {name: far}}
  destination: {queue: tapped}
  prefetch: 10
---
apiVersion: warren.dev/v1
kind: FederationUpstream
metadata: {name: far}
spec: {uriSecretRef: {name: far}, prefetch: 10}
---
apiVersion: warren.dev/v1
kind: FederationUpstream
metadata: {name: owned}
spec: {uriSecretRef: {name: far}, deletionPolicy: Delete}
---
apiVersion: warren.dev/v1
kind: Exchange
metadata: {name: news}
spec: {type: fanout, extraPolicy: {federation-upstream: far}}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: news}
spec: {bindings: [{exchange: news}]}
---
apiVersion: warren.dev/v1
kind: Queue
metadata: {name: federated}
spec: {extraPolicy: {federation-upstream: far}}
