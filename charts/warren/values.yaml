image:
  # Where you pushed the image that the Dockerfile builds.
  repository: warren
  # Empty means the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica leads and the others stand by. Workers at zero wake only while an operator runs,
# hence two. More than one adds a disruption budget and spreads the pods over nodes and zones.
replicas: 2

# The namespaces to serve, with a Role in each. Empty serves the whole cluster, with a ClusterRole.
watchNamespaces: []

log:
  # text or json.
  format: text
  # debug, info, warning or error.
  level: info

crds:
  # Install and upgrade the CRDs with this release. They stay when it is uninstalled.
  # Only one release in a cluster can have them.
  install: true

rbac:
  # Create the operator's roles and bindings.
  create: true
  # Let Warren create and patch Secrets. User resources need it.
  writeSecrets: false
  # Let Warren list pods and set their deletion cost, so that idle workers go first on a scale-down.
  patchPods: false
  # Let Warren create, list and delete Jobs. Workers with a jobTemplate need it.
  jobs: false
  # Kinds besides Deployment that a Worker's scaleTargetRef may name. Warren may read and scale them.
  #   - {apiGroup: apps, resources: [statefulsets]}
  scaleTargets: []
  # ClusterRoles for people, aggregated to view, edit and admin: true, false, or auto,
  # which creates them unless watchNamespaces is set.
  userRoles: auto

serviceAccount:
  create: true
  # Empty means the name of the operator's Deployment.
  name: ""
  annotations: {}

# A Broker to create along with the operator. It stays on uninstall, as the Queues that use it do.
defaultBroker:
  enabled: false
  # Resources use the Broker named "default" in their own namespace unless they name another.
  name: default
  # Empty means the release's namespace.
  namespace: ""
  # The Broker's spec, for example:
  #   managementUrl: http://rabbitmq.messaging:15672
  #   amqpUrl: amqp://rabbitmq.messaging:5672
  #   credentialsSecretRef: {name: rabbitmq-credentials}
  spec: {}

# Serves /healthz, /readyz and /metrics.
port: 8080

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # Labels that your Prometheus selects ServiceMonitors by.
  labels: {}

# Needs the Prometheus Operator.
prometheusRule:
  enabled: false
  # Labels that your Prometheus selects rules by.
  labels: {}
  # Where people on call can read docs/operating/runbooks.md. Each alert links to its own section.
  runbookUrl: docs/operating/runbooks.md

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # Peers that may reach the port above; nothing else is let in. Empty admits any peer.
  metricsFrom: []
  # Egress rules for the API server and your brokers; DNS (53 and 5353) is added. Empty leaves egress open.
  egress: []

resources:
  requests:
    cpu: 50m
    memory: 192Mi
  limits:
    memory: 1Gi

# Together these two pass the "restricted" Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Passed to the operator's pods as they are.
podAnnotations: {}
podLabels: {}
extraEnv: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Replaces the default spreading.
topologySpreadConstraints: []
