"""`make chaos`: Warren on a three-node RabbitMQ 4.3 on loopback, under traffic, edits and a seeded series of faults.

Each of two tenants has:

- quorum queues with confirming publishers and with consumers that reject and crash, whose limits, retries, dead-letter
  queues, bindings and `compactPatterns` are edited all the time;
- a Shovel that carries some of those messages, a FederationUpstream, a Policy and a SuperStream;
- a Worker with `targetWait`, one with long jobs, and one with a `jobTemplate`, whose pods the run plays itself;
- a queue that `warren replace` makes again under traffic, with half of those commands killed and run again;
- a Queue that keeps getting bad input.

Two operator replicas share a Lease and serve one tenant. They start as the latest release, so the run needs the git
history, and are upgraded after a fifth of the faults. A third operator serves the other tenant, and is never killed, so
that a leak would show.

Faults of different targets overlap. The seed fixes the faults, their order and length, and each sequence of edits.

- One broker node at a time is killed, frozen, partitioned silently or with resets, or in a memory alarm.
- The leading replica is killed, frozen, or cut off from the API server.
- The API server is killed or frozen, or its connections are dropped without a word.
- The management API gives slow, cut-off and 5xx replies, lets writes land late, or is partitioned along with AMQP.
- The Broker's password is changed on the broker, and some seconds later in the Secret.

The run leaves its logs in `build/chaos/`, and exits with 1 unless:

- each confirmed id was acknowledged by a consumer or is in a dead-letter queue;
- each quorum queue still has the random id that it got at its creation;
- publishers and consumers that keep redeclaring their queues with the type alone got no 406;
- no Worker reached zero while it held a job for longer than `scaleDownDelay`;
- whenever a Job's pod found no message, there were as many undone messages as Jobs (a partition can withhold one);
- `warren replace` succeeds after the last fault;
- within two resync intervals, each status is Ready and each node's policies and bindings match the specs;
- the one Queue whose dead letters reach no queue is `AtRisk`, and no other resource;
- for each queue that a `Delete` left behind, an operator logged that its Broker was down;
- the third operator's medians of the last quarter exceed the second's by at most 5% of memory, 3 tasks and 3 sockets;
- no log has a traceback or a password.
"""
