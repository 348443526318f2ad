import { changed, href, lettersHref, pathOf, queueHref } from "../address";
import type { Cluster } from "../cluster";
import { ago, counted, number, percent, rate, replicas, sum, trend, UNKNOWN } from "../format";
import { Card, Empty, Figure, Notice, Sparkline, Stat, Status, useTitle } from "../parts";
import { type Column, Table } from "../table";
import type { Place, Problem, QueueRow, WorkerRow } from "../types";
import { Filters, isFiltered, NO_FILTERS, passes } from "./filters";
import { Problems } from "./problems";

function QueueName({ row, cluster }: { row: QueueRow; cluster: Cluster }) {
  const { namespace, name } = row;
  const where = [
    cluster.hasManyNamespaces && namespace,
    cluster.state.vhosts.length > 1 && row.vhost && `vhost ${row.vhost}`,
  ];
  const details = [...where, name && name !== row.queue && row.queue, row.role !== "work" && row.role];
  return (
    <div class="name">
      {namespace && name ? <a href={queueHref({ namespace, name })}>{name}</a> : <b>{row.queue}</b>}
      <small>{details.filter(Boolean).join(" · ")}</small>
    </div>
  );
}

function DeadLetterCount({ row: { namespace, name, deadLetters } }: { row: QueueRow }) {
  if (!(deadLetters && namespace && name)) return <Figure value={deadLetters} />;
  return (
    <a class="dead" href={lettersHref({ kind: "queue", namespace, name })}>
      {number(deadLetters)}
    </a>
  );
}

function figure<Row>(title: string, value: (row: Row) => number | null, format = number): Column<Row> {
  return { title, value, numeric: true, optional: true, cell: (row) => <Figure value={value(row)} format={format} /> };
}

function queueColumns(cluster: Cluster): Column<QueueRow>[] {
  const problems = (row: QueueRow) => (row.name ? cluster.problemsOf("Queue", row) : row.causes);
  return [
    { title: "Queue", value: (row) => row.name ?? row.queue, cell: (row) => <QueueName row={row} cluster={cluster} /> },
    {
      title: "Status",
      value: (row) => problems(row)[0]?.reason ?? row.status,
      cell: (row) => <Status cluster={cluster} status={row.status} problems={problems(row)} />,
    },
    { ...figure("Ready", (row) => row.ready), optional: false },
    {
      title: "Trend",
      optional: true,
      value: (row) => row.trend,
      cell: (row) => (
        <span class="trend">
          <Sparkline row={row} /> <small>{trend(row)}</small>
        </span>
      ),
    },
    figure("Unacked", (row) => row.unacknowledged),
    figure("In/s", (row) => row.rateIn, rate),
    figure("Out/s", (row) => row.rateOut, rate),
    figure("Failing", (row) => row.failureRatio, percent),
    { title: "Dead", numeric: true, value: (row) => row.deadLetters, cell: (row) => <DeadLetterCount row={row} /> },
    figure("Consumers", (row) => row.consumers),
    figure("Replicas", (row) => (row.workers.length ? sum(row.workers.map((worker) => worker.replicas)) : null)),
  ];
}

export function workerColumns(cluster: Cluster): Column<WorkerRow>[] {
  return [
    {
      title: "Worker",
      value: (row) => row.name,
      cell: (row) => (
        <div class="name">
          <b>{row.name}</b>
          <small>{cluster.hasManyNamespaces && row.namespace}</small>
        </div>
      ),
    },
    {
      title: "Status",
      value: (row) => row.status,
      cell: (row) => <Status cluster={cluster} status={row.status} problems={cluster.problemsOf("Worker", row)} />,
    },
    {
      title: "Queues",
      optional: true,
      cell: (row) => {
        const queues = cluster.queuesOf(row);
        return (
          <span class="names">
            {queues.slice(0, 3).map((each) =>
              each.name ? (
                <a key={each.queue} href={href(["queues", pathOf(each)])}>
                  {each.name}
                </a>
              ) : (
                <span key={each.queue}>{each.queue}</span>
              ),
            )}
            {queues.length > 3 && `and ${number(queues.length - 3)} more`}
          </span>
        );
      },
    },
    figure("Backlog", (row) => row.backlog),
    { title: "Ready replicas", numeric: true, value: (row) => row.replicas, cell: replicas },
    {
      title: "Range",
      numeric: true,
      optional: true,
      cell: (row) => `${number(row.minReplicas)} to ${number(row.maxReplicas)}`,
    },
    {
      title: "Last scaled",
      optional: true,
      value: (row) => row.lastScale?.time ?? "",
      cell: ({ lastScale: last }) =>
        last ? (
          <>
            {last.fromReplicas} → {last.toReplicas} <span class="muted">{`${last.reason}, ${ago(last.time)}`}</span>
          </>
        ) : (
          UNKNOWN
        ),
    },
  ];
}

function placesOf(cluster: Cluster, problem: Problem): Place[] {
  const path = pathOf(problem);
  if (problem.kind === "Broker") return [{ broker: path, vhost: null }];
  const worker = problem.kind === "Worker" && cluster.workers.get(path);
  if (worker) return cluster.queuesOf(worker);
  const exchange = problem.kind === "Exchange" && cluster.diagnosis.exchanges.find((row) => pathOf(row) === path);
  const row = exchange || (problem.kind === "Queue" && cluster.queues.get(path));
  // A problem that cannot be placed is never hidden by the choice of a Broker or vhost.
  return row ? [row] : cluster.state.vhosts;
}

export function Overview({ cluster, query }: { cluster: Cluster; query: URLSearchParams }) {
  const all = cluster.diagnosis;
  const reasons = (kind: string, row: QueueRow | WorkerRow) => cluster.problemsOf(kind, row).map((each) => each.reason);
  const queues = all.queues.filter((row) =>
    passes(query, {
      ...row,
      places: [row],
      words: [row.name, row.queue, row.status, ...reasons("Queue", row), ...row.workers.map((each) => each.name)],
    }),
  );
  const workers = all.workers.filter((row) =>
    passes(query, {
      ...row,
      places: cluster.queuesOf(row),
      words: [row.name, row.status, ...reasons("Worker", row), ...row.queues],
    }),
  );
  const problems = all.problems.filter((each) =>
    passes(query, { ...each, places: placesOf(cluster, each), words: [each.kind, each.name, each.reason] }),
  );
  useTitle(all.problems.length ? `(${number(all.problems.length)}) Overview` : "Overview");

  const work = queues.filter((row) => row.role !== "holding");
  // Queues may share a dead-letter queue.
  const dead = sum([
    ...new Map(queues.map((row) => [`${row.broker} ${row.vhost} ${row.deadLetterQueue}`, row.deadLetters])).values(),
  ]);
  const hidden = all.problems.length - problems.length;
  return (
    <>
      <div class="title">
        <h1>Overview</h1>
        <Filters cluster={cluster} query={query} />
      </div>
      {problems.length ? (
        <Card title="Needs attention" aside={<span class="muted">{counted(problems.length, "problem")}</span>}>
          <Problems cluster={cluster} problems={problems} />
        </Card>
      ) : (
        !hidden && !all.unread.length && all.queues.length > 0 && <Notice tone="good">Nothing needs attention.</Notice>
      )}
      {hidden > 0 && (
        <Notice tone="plain">
          The filters hide {counted(hidden, "problem")}. <a href={changed(NO_FILTERS)}>Show everything</a>
        </Notice>
      )}
      <div class="stats">
        <Stat
          label="Ready"
          value={number(sum(work.map((row) => row.ready)))}
          hint={`in ${counted(work.length, "queue")}`}
        />
        <Stat label="Arriving" value={rate(sum(work.map((row) => row.rateIn)))} hint="a second" />
        <Stat label="Finished" value={rate(sum(work.map((row) => row.rateOut)))} hint="a second" />
        <Stat
          label="Dead letters"
          value={number(dead)}
          hint="See them"
          tone={Boolean(dead) && "warn"}
          href={href(["dead-letters"])}
        />
        <Stat
          label="Replicas"
          value={number(sum(workers.map((row) => row.replicas)))}
          hint={`of ${counted(workers.length, "Worker")}`}
        />
      </div>
      <Card title="Queues">
        {queues.length ? (
          <Table parameter="queues" query={query} columns={queueColumns(cluster)} rows={queues} />
        ) : isFiltered(query) ? (
          <Empty title="No queue matches">
            <a href={changed(NO_FILTERS)}>Clear the filters</a>
          </Empty>
        ) : (
          <Empty
            title={`There is no Queue in ${cluster.state.namespace ? `namespace ${cluster.state.namespace}` : "this cluster"}`}
          >
            Apply one and it shows here. <code>warren new</code> writes a first manifest, and <code>warren import</code>{" "}
            converts what you have.
          </Empty>
        )}
      </Card>
      {workers.length > 0 && (
        <Card title="Workers">
          <Table parameter="workers" query={query} columns={workerColumns(cluster)} rows={workers} />
        </Card>
      )}
    </>
  );
}
