# For `promtool test rules`. One sample a minute.
rule_files: [rules.yaml]
tests:
  - name: dead letters that stay, through a failover
    interval: 1m
    input_series:
      - {series: 'warren_queue_dead_letters{namespace="shop",queue="emails",pod="a"}', values: 0 2 2 2 stale}
      - {series: 'warren_queue_dead_letters{namespace="shop",queue="emails",pod="b"}', values: _ _ _ _ 2x10}
      - {series: 'warren_queue_dead_letters{namespace="shop",queue="replayed",pod="b"}', values: 0 9 9 0x10}
    alert_rule_test:
      - {alertname: WarrenDeadLetters, eval_time: 5m}
      - alertname: WarrenDeadLetters
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, queue: emails}
            exp_annotations:
              summary: Queue shop/emails has 2 dead letters.
              runbook_url: https://wiki.example#warrendeadletters

  - name: jobs that fail page once, though they fill the queue, make dead letters and keep the Worker at its ceiling
    interval: 1m
    input_series:
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="MessagesFailing"}', values: 1x30}
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="QueueFull"}', values: 1x30}
      - {series: 'warren_queue_problem{namespace="shop",queue="blip",cause="MessagesFailing"}', values: 1 stale}
      - {series: 'warren_queue_dead_letters{namespace="shop",queue="emails"}', values: 0+50x30}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="emails",reason="DeadLetters"}', values: 1x30}
      - {series: 'warren_worker_at_ceiling{namespace="shop",worker="mailer"}', values: 1x30}
      - {series: 'warren_worker_backlog{namespace="shop",worker="mailer"}', values: 10+10x30}
      - {series: 'warren_worker_desired_replicas{namespace="shop",worker="mailer"}', values: 4x30}
      - {series: 'warren_resource_explained{kind="Worker",namespace="shop",name="mailer",reason="Backlog"}', values: 1x30}
      - {series: 'warren_resource_at_risk{kind="Queue",namespace="shop",name="emails",reason="EndlessRedelivery"}', values: 1x30}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="emails",reason="EndlessRedelivery"}', values: 1x30}
    alert_rule_test:
      - {alertname: WarrenMessagesFailing, eval_time: 2m}
      - alertname: WarrenMessagesFailing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, queue: emails}
            exp_annotations:
              summary: "Most jobs of Queue shop/emails are failing."
              runbook_url: https://wiki.example#warrenmessagesfailing
      - {alertname: WarrenDeadLetters, eval_time: 25m}
      - {alertname: WarrenQueueFull, eval_time: 25m}
      - {alertname: WarrenWorkerAtCeiling, eval_time: 25m}
      - {alertname: WarrenFallingBehind, eval_time: 25m}
      - {alertname: WarrenResourceAtRisk, eval_time: 25m}

  - name: a Worker that fails on several Queues pages once
    interval: 1m
    input_series:
      - {series: 'warren_worker_problem{namespace="shop",worker="mailer",cause="MessagesFailing"}', values: 1x9}
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="MessagesFailing"}', values: 1x9}
      - {series: 'warren_queue_problem{namespace="shop",queue="texts",cause="MessagesFailing"}', values: 1x9}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="emails",reason="MessagesFailing"}', values: 1x9}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="texts",reason="MessagesFailing"}', values: 1x9}
    alert_rule_test:
      - alertname: WarrenMessagesFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: "Most jobs of Worker shop/mailer are failing."
              runbook_url: https://wiki.example#warrenmessagesfailing

  - name: a Worker that hangs on several Queues pages once
    interval: 1m
    input_series:
      - {series: 'warren_worker_problem{namespace="shop",worker="mailer",cause="ConsumerHung"}', values: 1x20}
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="ConsumerHung"}', values: 1x20}
      - {series: 'warren_queue_problem{namespace="shop",queue="texts",cause="ConsumerHung"}', values: 1x20}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="emails",reason="ConsumerHung"}', values: 1x20}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="texts",reason="ConsumerHung"}', values: 1x20}
    alert_rule_test:
      - alertname: WarrenBacklogStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: "Messages of Worker shop/mailer wait, and none is finished."
              runbook_url: https://wiki.example#warrenbacklogstuck

  - name: a Worker that falls behind on several Queues pages once
    interval: 1m
    input_series:
      - {series: 'warren_worker_problem{namespace="shop",worker="mailer",cause="FallingBehind"}', values: 1x20}
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="FallingBehind"}', values: 1x20}
      - {series: 'warren_queue_problem{namespace="shop",queue="texts",cause="FallingBehind"}', values: 1x20}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="emails",reason="FallingBehind"}', values: 1x20}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="texts",reason="FallingBehind"}', values: 1x20}
    alert_rule_test:
      - alertname: WarrenFallingBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: "The backlog of Worker shop/mailer keeps growing."
              runbook_url: https://wiki.example#warrenfallingbehind

  - name: a backlog that stands, whether its consumers hang or are gone
    interval: 1m
    input_series:
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="ConsumerHung"}', values: 1x7 stale}
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="NoConsumer"}', values: _x8 1x12}
      - {series: 'warren_queue_problem{namespace="shop",queue="busy",cause="ConsumerHung"}', values: 1x9 stale 1x9}
    alert_rule_test:
      - {alertname: WarrenBacklogStuck, eval_time: 14m}
      - alertname: WarrenBacklogStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, queue: emails}
            exp_annotations:
              summary: "Messages of Queue shop/emails wait, and none is finished."
              runbook_url: https://wiki.example#warrenbacklogstuck

  - name: a stuck Worker that follows by name
    interval: 1m
    input_series:
      - {series: 'warren_worker_problem{namespace="shop",worker="mailer",cause="ConsumerHung"}', values: 1x20}
    alert_rule_test:
      - alertname: WarrenBacklogStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: "Messages of Worker shop/mailer wait, and none is finished."
              runbook_url: https://wiki.example#warrenbacklogstuck

  - name: a full queue without a consumer
    interval: 1m
    input_series:
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="QueueFull"}', values: 1x20}
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="NoConsumer"}', values: 1x20}
    alert_rule_test:
      - alertname: WarrenQueueFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, queue: emails}
            exp_annotations:
              summary: "Queue shop/emails is full."
              runbook_url: https://wiki.example#warrenqueuefull
      - {alertname: WarrenBacklogStuck, eval_time: 20m}

  - name: a lost node pages once for its queues
    interval: 1m
    input_series:
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="QueueDown"}', values: 1x5}
      - {series: 'warren_queue_problem{namespace="shop",queue="invoices",cause="QueueDown"}', values: 1x5}
    alert_rule_test:
      - alertname: WarrenQueueDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop}
            exp_annotations:
              summary: "Queues of namespace shop have no leader or node: 2."
              runbook_url: https://wiki.example#warrenqueuedown

  - name: a backlog that grows with a lull, and a long burst
    interval: 1m
    input_series:
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="FallingBehind"}', values: 1x7 stale 1x12}
      - {series: 'warren_queue_problem{namespace="shop",queue="burst",cause="FallingBehind"}', values: 1x8 stale}
    alert_rule_test:
      - alertname: WarrenFallingBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, queue: emails}
            exp_annotations:
              summary: "The backlog of Queue shop/emails keeps growing."
              runbook_url: https://wiki.example#warrenfallingbehind

  - name: lag that only grows, a consumer that is always busy, and one that catches up
    interval: 1m
    input_series:
      - {series: 'warren_worker_backlog{namespace="shop",worker="mailer"}', values: 0+100x20}
      - {series: 'warren_worker_backlog{namespace="shop",worker="busy"}', values: 1x20}
      - {series: 'warren_worker_backlog{namespace="shop",worker="waves"}', values: 0+9x9 0+9x9}
      - {series: 'warren_worker_desired_replicas{namespace="shop",worker="mailer"}', values: 1x20}
      - {series: 'warren_worker_desired_replicas{namespace="shop",worker="busy"}', values: 1x20}
      - {series: 'warren_worker_desired_replicas{namespace="shop",worker="waves"}', values: 1x20}
    alert_rule_test:
      - alertname: WarrenFallingBehind
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: "The backlog of Worker shop/mailer keeps growing."
              runbook_url: https://wiki.example#warrenfallingbehind

  - name: pods that do not start page once for all their queues
    interval: 1m
    input_series:
      - {series: 'warren_worker_problem{namespace="shop",worker="mailer",cause="PodsNotStarting"}', values: 1x20}
      - {series: 'warren_queue_problem{namespace="shop",queue="emails",cause="PodsNotStarting"}', values: 1x20}
      - {series: 'warren_queue_problem{namespace="shop",queue="invoices",cause="PodsNotStarting"}', values: 1x20}
    alert_rule_test:
      - alertname: WarrenPodsNotStarting
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: "Pods of Worker shop/mailer do not become ready."
              runbook_url: https://wiki.example#warrenpodsnotstarting
      - {alertname: WarrenBacklogStuck, eval_time: 20m}

  - name: a pause pages only when it is forgotten
    interval: 1m
    input_series:
      - {series: 'warren_worker_paused{namespace="shop",worker="mailer"}', values: 1x1450}
      - {series: 'warren_worker_backlog{namespace="shop",worker="mailer"}', values: 7x1450}
      - {series: 'warren_resource_stalled{kind="Worker",namespace="shop",name="mailer",reason="Paused"}', values: 1x1450}
      - {series: 'warren_resource_not_ready{kind="Worker",namespace="shop",name="mailer",reason="Paused"}', values: 1x1450}
    alert_rule_test:
      - {alertname: WarrenResourceStalled, eval_time: 1h}
      - {alertname: WarrenResourceNotReady, eval_time: 1h}
      - {alertname: WarrenWorkerLeftPaused, eval_time: 1h}
      - alertname: WarrenWorkerLeftPaused
        eval_time: 24h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: "Worker shop/mailer has been paused for a day, and has 7 messages."
              runbook_url: https://wiki.example#warrenworkerleftpaused

  - name: unroutable messages
    interval: 1m
    input_series:
      - {series: 'warren_exchange_unroutable_messages{namespace="shop",exchange="orders"}', values: 0 500x9}
    alert_rule_test:
      - alertname: WarrenUnroutableMessages
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, exchange: orders}
            exp_annotations:
              summary: "Exchange shop/orders has 500 messages that matched no binding."
              runbook_url: https://wiki.example#warrenunroutablemessages

  - name: a retained queue that fills, one that only keeps its messages, and one that is consumed
    interval: 1m
    input_series:
      - {series: 'warren_retained_messages{namespace="shop",broker="default",vhost="fills"}', values: 0+5x20}
      - {series: 'warren_retained_messages{namespace="shop",broker="default",vhost="keeps"}', values: 0 900x20}
      - {series: 'warren_retained_messages{namespace="shop",broker="default",vhost="consumed"}', values: 0+5x6 0+5x6 0+5x6}
    alert_rule_test:
      - alertname: WarrenRetainedQueueFilling
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker: default, vhost: fills}
            exp_annotations:
              summary: "Queues without a resource keep filling in vhost fills of Broker shop/default."
              runbook_url: https://wiki.example#warrenretainedqueuefilling

  - name: a link that is down
    interval: 1m
    input_series:
      - {series: 'warren_resource_not_ready{kind="Shovel",namespace="shop",name="out",reason="LinkDown"}', values: 1x15}
      - {series: 'warren_resource_not_ready{kind="Shovel",namespace="shop",name="restarts",reason="LinkDown"}', values: 1 1 stale}
    alert_rule_test:
      - alertname: WarrenResourceNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Shovel, namespace: shop, name: out, reason: LinkDown}
            exp_annotations:
              summary: "Shovel shop/out does not become Ready: LinkDown."
              runbook_url: https://wiki.example#warrenresourcenotready

  - name: a misspelt exchange or Queue
    interval: 1m
    input_series:
      - {series: 'warren_resource_not_ready{kind="Queue",namespace="shop",name="emails",reason="Waiting"}', values: 1x15}
    alert_rule_test:
      - {alertname: WarrenResourceNotReady, eval_time: 9m}
      - alertname: WarrenResourceNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Queue, namespace: shop, name: emails, reason: Waiting}
            exp_annotations:
              summary: "Queue shop/emails does not become Ready: Waiting."
              runbook_url: https://wiki.example#warrenresourcenotready

  - name: a broker that is down does not also page for each of its resources
    interval: 1m
    input_series:
      - {series: 'warren_resource_not_ready{kind="Broker",namespace="shop",name="default",reason="Unreachable"}', values: 1x15}
      - {series: 'warren_resource_not_ready{kind="Queue",namespace="shop",name="emails",reason="BrokerUnavailable"}', values: 1x15}
      - {series: 'warren_resource_explained{kind="Queue",namespace="shop",name="emails",reason="BrokerUnavailable"}', values: 1x15}
    alert_rule_test:
      - {alertname: WarrenResourceNotReady, eval_time: 15m}

  - name: an alarm
    interval: 1m
    input_series:
      - {series: 'warren_broker_alarms{namespace="shop",broker="default"}', values: 0 1x5}
    alert_rule_test:
      - alertname: WarrenBrokerAlarm
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, broker: default}
            exp_annotations:
              summary: "The RabbitMQ of Broker shop/default is short of memory or disk, and blocks all publishers."
              runbook_url: https://wiki.example#warrenbrokeralarm

  - name: a Worker that stays at its ceiling, and one that only touches it
    interval: 1m
    input_series:
      - {series: 'warren_worker_at_ceiling{namespace="shop",worker="mailer"}', values: 1x20}
      - {series: 'warren_worker_at_ceiling{namespace="shop",worker="bursty"}', values: 1x9 0 1x9}
    alert_rule_test:
      - {alertname: WarrenWorkerAtCeiling, eval_time: 14m}
      - alertname: WarrenWorkerAtCeiling
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, worker: mailer}
            exp_annotations:
              summary: Worker shop/mailer needs more replicas than maxReplicas allows.
              runbook_url: https://wiki.example#warrenworkeratceiling

  - name: a stalled Queue, and a Broker that has an alert of its own
    interval: 1m
    input_series:
      - {series: 'warren_resource_stalled{kind="Queue",namespace="shop",name="emails",reason="Mismatch"}', values: 1x12}
      - {series: 'warren_resource_stalled{kind="Broker",namespace="shop",name="default",reason="TLSFailed"}', values: 1x12}
    alert_rule_test:
      - {alertname: WarrenResourceStalled, eval_time: 9m}
      - alertname: WarrenResourceStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Queue, namespace: shop, name: emails, reason: Mismatch}
            exp_annotations:
              summary: "Queue shop/emails is stalled: Mismatch."
              runbook_url: https://wiki.example#warrenresourcestalled

  - name: a risk that stays, and one that passes while manifests are applied
    interval: 1m
    input_series:
      - {series: 'warren_resource_at_risk{kind="Queue",namespace="shop",name="emails",reason="DeadLetterCycle"}', values: 1x10}
      - {series: 'warren_resource_at_risk{kind="Queue",namespace="shop",name="new",reason="DeadLettersUnroutable"}', values: 1 stale}
    alert_rule_test:
      - {alertname: WarrenResourceAtRisk, eval_time: 4m}
      - alertname: WarrenResourceAtRisk
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Queue, namespace: shop, name: emails, reason: DeadLetterCycle}
            exp_annotations:
              summary: "Queue shop/emails can lose or strand messages: DeadLetterCycle."
              runbook_url: https://wiki.example#warrenresourceatrisk

  - name: a broker that is gone, and one that only restarts
    interval: 1m
    input_series:
      - {series: 'warren_broker_up{namespace="shop",broker="default"}', values: 1 0x5}
      - {series: 'warren_broker_up{namespace="shop",broker="restarted"}', values: 1 1 0 1x5}
    alert_rule_test:
      - {alertname: WarrenBrokerUnreachable, eval_time: 2m}
      - alertname: WarrenBrokerUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, broker: default}
            exp_annotations:
              summary: Warren cannot use Broker shop/default.
              runbook_url: https://wiki.example#warrenbrokerunreachable

  - name: a leader and a standby, then only a standby, then nobody
    interval: 1m
    input_series:
      - {series: 'warren_leader{pod="a"}', values: 1x4 stale}
      - {series: 'warren_leader{pod="b"}', values: 0x9 stale}
    alert_rule_test:
      - {alertname: WarrenNoLeader, eval_time: 4m}
      - alertname: WarrenNoLeader
        eval_time: 8m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Warren operator is leading, so nothing is scaled and its other alerts are silent.
              runbook_url: https://wiki.example#warrennoleader
      - {alertname: WarrenNoLeader, eval_time: 15m, exp_alerts: *no-leader}
