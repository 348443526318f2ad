# A copy of the application with names of its own, on RabbitMQ too.
resources:
  - ../base
namePrefix: staging-
images:
  - {name: warren-example-worker, newTag: staging}
configMapGenerator:
  - name: mailer
    behavior: merge
    literals: [LOG_LEVEL=debug]
patches:
  - patch: |
      apiVersion: warren.dev/v1
      kind: Worker
      metadata:
        name: mailer
      spec:
        maxReplicas: 2
        template:
          spec:
            containers:
              - name: mailer
                env:
                  - name: QUEUE  # No tool knows that this value names a queue.
                    value: staging-emails
