# An application that needs a Broker named default in its namespace. Build it with: kubectl kustomize ../staging
components:
  - ../../../kustomize
resources:
  - mailer.yaml
configMapGenerator:
  - name: mailer
    literals: [LOG_LEVEL=info]
