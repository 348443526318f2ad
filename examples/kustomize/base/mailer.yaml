apiVersion: warren.dev/v1
kind: Exchange
metadata:
  name: orders
spec:
  type: topic
---
apiVersion: warren.dev/v1
kind: Queue
metadata:
  name: emails
spec:
  bindings:
    - exchange: orders
      routingKeys: [order.paid]
---
apiVersion: warren.dev/v1
kind: User
metadata:
  name: mailer
spec:
  consume: [emails]
  secretName: mailer-rabbitmq
---
# Warren writes this Secret. The stand-in is never applied: it lets kustomize rename the Secret wherever it is named.
apiVersion: v1
kind: Secret
metadata:
  name: mailer-rabbitmq
  annotations:
    config.kubernetes.io/local-config: "true"
---
apiVersion: warren.dev/v1
kind: Worker
metadata:
  name: mailer
spec:
  queueRefs:
    - name: emails
  template:
    spec:
      containers:
        - name: mailer
          image: warren-example-worker:dev
          envFrom:
            - configMapRef: {name: mailer}
          env:
            - name: QUEUE
              value: emails
            - name: AMQP_URL
              valueFrom:
                secretKeyRef: {name: mailer-rabbitmq, key: uri}
