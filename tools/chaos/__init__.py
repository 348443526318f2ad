"""`make chaos`: Warren on a three-node RabbitMQ 4.3 on loopback, under traffic, edits and a seeded series of faults.

Each of two tenants has:

- quorum queues with confirming publishers and with consumers that reject and crash, whose limits, retries, dead-letter
  queues, bindings and `compactPatterns` are edited all the time;
- a Shovel that carries some of those messages, and keeps getting an edit that would lose them, which Warren must hold;
- a FederationUpstream, a Policy and a SuperStream;
- a Worker with `targetWait`, one with long jobs, one with a `jobTemplate`, and one with `pauseOnFailures` whose jobs
  all fail now and then. The run plays their pods itself;
- a queue that `warren replace` makes again under traffic, with half of those commands killed and run again;
- a Queue that keeps getting bad input.

`warren drain`, killed as often, keeps fetching messages for one tenant from a RabbitMQ 3.13. A User's login is rotated
every 20 s. Four scenes of tests/matrix get that matrix's edits at random, and three of them have a link with a backlog.

Two operator replicas share a Lease, and serve one tenant, two scenes and the User. They start as the latest release, so
the run needs the git history. They are upgraded after a third of the faults, and then begins what that release cannot
do. A third operator serves the rest, and is never killed, so that a leak would show.

Faults of different targets overlap. The seed fixes the faults, their order and length, and each sequence of edits.

- One broker node at a time is killed, frozen, partitioned silently or with resets, or in a memory alarm.
- The leading replica is killed, frozen, or cut off from the API server.
- The API server is killed or frozen, or its connections are dropped without a word.
- The management API gives slow, cut-off and 5xx replies, lets writes land late, or is partitioned along with AMQP.
- The Broker's password is changed on the broker, and some seconds later in the Secret.

The run leaves its logs in `build/chaos/`, and exits with 1 unless:

- each confirmed id was acknowledged by a consumer or is in a queue where a user would look for it. A search of all
  queues then tells one that is stranded from one that is lost;
- each quorum queue still has the random id that it got at its creation;
- publishers and consumers that keep redeclaring their queues with the type alone got no 406;
- no Worker reached zero while it held a job for longer than `scaleDownDelay`;
- whenever a Job's pod found no message, there were as many undone messages as Jobs (a partition can withhold one);
- `warren replace` and `warren drain` succeed after the last fault;
- two nodes never refused the login in the User's Secret, and a last rotation leaves one login, which its Worker has;
- each Worker whose jobs all failed was paused, and came back;
- within two resync intervals, each status is Ready or held, and each node has the tenants' policies and bindings;
- a tenant's held Shovel and its one Queue whose dead letters reach no queue are `AtRisk`, and nothing else of it;
- for each queue that a `Delete` left behind, an operator logged that its Broker was down;
- the third operator's medians of the last quarter exceed the second's by at most 5% of memory, 3 tasks and 3 sockets;
- no log has a traceback or a password.
"""
