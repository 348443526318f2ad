# Every rule aggregates the pod away, so that a failover does not start an alert afresh.
# One fault pages once: the operator leaves out causes that follow from another problem, and lists in
# warren_resource_explained the other symptoms that should keep quiet.
groups:
  - name: warren
    rules:
      - alert: WarrenMessagesFailing
        # Failures come in waves as retries fall due, so a short lull does not count as the end.
        expr: >-
          max by (namespace, queue, worker) (
          max_over_time(warren_queue_problem{cause=~"MessagesFailing|RedeliveryLoop"}[1m])
          or max_over_time(warren_worker_problem{cause=~"MessagesFailing|RedeliveryLoop"}[1m]))
          unless on (namespace, queue) label_replace(
          max_over_time(warren_resource_explained{reason=~"MessagesFailing|RedeliveryLoop"}[1m]),
          "queue", "$1", "name", "(.+)")
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "Most jobs of {{ if $labels.queue }}Queue{{ else }}Worker{{ end }} {{ $labels.namespace }}/{{ $labels.queue }}{{ $labels.worker }} are failing."
          runbook_url: "docs/operating/runbooks.md#warrenmessagesfailing"
      - alert: WarrenDeadLetters
        expr: >-
          max by (namespace, queue) (warren_queue_dead_letters) > 0
          unless on (namespace, queue)
          label_replace(warren_resource_explained{reason="DeadLetters"}, "queue", "$1", "name", "(.+)")
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Queue {{ $labels.namespace }}/{{ $labels.queue }} has {{ $value }} dead letters."
          runbook_url: "docs/operating/runbooks.md#warrendeadletters"
      - alert: WarrenQueueDown
        # A lost node takes many queues with it.
        expr: >-
          count by (namespace) (max by (namespace, queue, worker) (
          warren_queue_problem{cause="QueueDown"} or warren_worker_problem{cause="QueueDown"}))
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Queues of namespace {{ $labels.namespace }} have no leader or node: {{ $value }}."
          runbook_url: "docs/operating/runbooks.md#warrenqueuedown"
      - alert: WarrenQueueFull
        expr: >-
          max by (namespace, queue, worker) (
          warren_queue_problem{cause="QueueFull"} or warren_worker_problem{cause="QueueFull"})
          unless on (namespace, queue, worker) (
          warren_queue_problem{cause=~"MessagesFailing|RedeliveryLoop"}
          or warren_worker_problem{cause=~"MessagesFailing|RedeliveryLoop"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ if $labels.queue }}Queue{{ else }}A queue of Worker{{ end }} {{ $labels.namespace }}/{{ $labels.queue }}{{ $labels.worker }} is full."
          runbook_url: "docs/operating/runbooks.md#warrenqueuefull"
      - alert: WarrenBacklogStuck
        expr: >-
          max by (namespace, queue, worker) (
          warren_queue_problem{cause=~"ConsumerHung|NoConsumer"} or warren_worker_problem{cause=~"ConsumerHung|NoConsumer"})
          unless on (namespace, queue, worker) (
          warren_queue_problem{cause="QueueFull"} or warren_worker_problem{cause="QueueFull"})
          unless on (namespace, queue) label_replace(
          warren_resource_explained{reason=~"ConsumerHung|NoConsumer"}, "queue", "$1", "name", "(.+)")
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Messages of {{ if $labels.queue }}Queue{{ else }}Worker{{ end }} {{ $labels.namespace }}/{{ $labels.queue }}{{ $labels.worker }} wait, and none is finished."
          runbook_url: "docs/operating/runbooks.md#warrenbacklogstuck"
      - alert: WarrenFallingBehind
        # The last part is for lag on streams, which shows only in a Worker's backlog: it has grown, and never shrunk.
        expr: >-
          max by (namespace, queue, worker) (
          max_over_time(warren_queue_problem{cause="FallingBehind"}[3m])
          or max_over_time(warren_worker_problem{cause="FallingBehind"}[3m]))
          unless on (namespace, queue, worker) (
          warren_queue_problem{cause!~"FallingBehind|WorkerAtMaximum"}
          or warren_worker_problem{cause!~"FallingBehind|WorkerAtMaximum"})
          unless on (namespace, queue) label_replace(
          max_over_time(warren_resource_explained{reason="FallingBehind"}[3m]), "queue", "$1", "name", "(.+)")
          or (
          max by (namespace, worker) (delta(warren_worker_backlog[5m])) > 0
          and max by (namespace, worker) (resets(warren_worker_backlog[5m])) == 0
          and max by (namespace, worker) (warren_worker_desired_replicas) > 0
          unless on (namespace, worker) (
          warren_worker_paused == 1 or warren_worker_at_ceiling == 1
          or label_replace(warren_resource_explained{reason="Backlog"}, "worker", "$1", "name", "(.+)")))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The backlog of {{ if $labels.queue }}Queue{{ else }}Worker{{ end }} {{ $labels.namespace }}/{{ $labels.queue }}{{ $labels.worker }} keeps growing."
          runbook_url: "docs/operating/runbooks.md#warrenfallingbehind"
      - alert: WarrenWorkerAtCeiling
        expr: >-
          max by (namespace, worker) (warren_worker_at_ceiling) == 1
          unless on (namespace, worker)
          label_replace(warren_resource_explained{reason="Backlog"}, "worker", "$1", "name", "(.+)")
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Worker {{ $labels.namespace }}/{{ $labels.worker }} needs more replicas than maxReplicas allows."
          runbook_url: "docs/operating/runbooks.md#warrenworkeratceiling"
      - alert: WarrenPodsNotStarting
        expr: max by (namespace, worker) (warren_worker_problem{cause="PodsNotStarting"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Pods of Worker {{ $labels.namespace }}/{{ $labels.worker }} do not become ready."
          runbook_url: "docs/operating/runbooks.md#warrenpodsnotstarting"
      - alert: WarrenWorkerLeftPaused
        expr: >-
          max by (namespace, worker) (warren_worker_backlog) > 0
          and max by (namespace, worker) (warren_worker_paused) == 1
        for: 24h
        labels:
          severity: warning
        annotations:
          summary: "Worker {{ $labels.namespace }}/{{ $labels.worker }} has been paused for a day, and has {{ $value }} messages."
          runbook_url: "docs/operating/runbooks.md#warrenworkerleftpaused"
      - alert: WarrenUnroutableMessages
        expr: max by (namespace, exchange) (warren_exchange_unroutable_messages) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Exchange {{ $labels.namespace }}/{{ $labels.exchange }} has {{ $value }} messages that matched no binding."
          runbook_url: "docs/operating/runbooks.md#warrenunroutablemessages"
      - alert: WarrenRetainedQueueFilling
        # A queue that is consumed shrinks now and then. One that is retained with its messages rises once, and `for` outlasts that.
        expr: >-
          max by (namespace, broker, vhost) (resets(warren_retained_messages[10m])) == 0
          and max by (namespace, broker, vhost) (delta(warren_retained_messages[10m])) > 0
        for: 12m
        labels:
          severity: warning
        annotations:
          summary: "Queues without a resource keep filling in vhost {{ $labels.vhost }} of Broker {{ $labels.namespace }}/{{ $labels.broker }}."
          runbook_url: "docs/operating/runbooks.md#warrenretainedqueuefilling"
      - alert: WarrenResourceNotReady
        expr: >-
          max by (kind, namespace, name, reason) (warren_resource_not_ready{kind!="Broker"})
          unless on (kind, namespace, name, reason) (warren_resource_stalled or warren_resource_explained)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} does not become Ready: {{ $labels.reason }}."
          runbook_url: "docs/operating/runbooks.md#warrenresourcenotready"
      - alert: WarrenResourceStalled
        expr: >-
          max by (kind, namespace, name, reason) (warren_resource_stalled{kind!="Broker"}) == 1
          unless on (kind, namespace, name, reason) (
          warren_resource_stalled{kind="Worker", reason="Paused"} or warren_resource_explained)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is stalled: {{ $labels.reason }}."
          runbook_url: "docs/operating/runbooks.md#warrenresourcestalled"
      - alert: WarrenResourceAtRisk
        expr: >-
          max by (kind, namespace, name, reason) (warren_resource_at_risk) == 1
          unless on (kind, namespace, name, reason) warren_resource_explained
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} can lose or strand messages: {{ $labels.reason }}."
          runbook_url: "docs/operating/runbooks.md#warrenresourceatrisk"
      - alert: WarrenBrokerAlarm
        expr: max by (namespace, broker) (warren_broker_alarms) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The RabbitMQ of Broker {{ $labels.namespace }}/{{ $labels.broker }} is short of memory or disk, and blocks all publishers."
          runbook_url: "docs/operating/runbooks.md#warrenbrokeralarm"
      - alert: WarrenBrokerUnreachable
        expr: max by (namespace, broker) (warren_broker_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Warren cannot use Broker {{ $labels.namespace }}/{{ $labels.broker }}."
          runbook_url: "docs/operating/runbooks.md#warrenbrokerunreachable"
      - alert: WarrenNoLeader
        expr: absent(max(warren_leader) == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No Warren operator is leading, so nothing is scaled and its other alerts are silent."
          runbook_url: "docs/operating/runbooks.md#warrennoleader"
