import { changed, href, lettersHref, pathOf, topologyHref } from "../address";
import { usePolled } from "../api";
import type { Cluster } from "../cluster";
import { ago, duration, moment, number, percent, rate, secondsOf, UNKNOWN } from "../format";
import { Card, Empty, FindingItem, Loading, Notice, Pill, Stat, Status, useTitle } from "../parts";
import { Table } from "../table";
import type { Named, QueueDetails, QueueRow } from "../types";
import { Chart, type ChartKind } from "./chart";
import { workerColumns } from "./overview";
import { Problems } from "./problems";

const SPANS = { "5 min": "300", "30 min": "1800", "3 h": "10800", All: null };
const EVENTS_SHOWN = 15;
const CHARTS: ChartKind[] = [
  {
    title: "Depth",
    format: number,
    lines: [
      { name: "ready", label: "Ready", color: "accent" },
      { name: "unacknowledged", label: "Unacked", color: "teal" },
      { name: "delayed", label: "Retrying", color: "violet" },
    ],
  },
  {
    title: "Messages a second",
    format: rate,
    lines: [
      { name: "rateIn", label: "Arriving", color: "accent" },
      { name: "rateOut", label: "Finished", color: "good" },
    ],
  },
  {
    title: "Failures",
    format: percent,
    isShare: true,
    lines: [{ name: "failureRatio", label: "Share of deliveries", color: "bad" }],
  },
  {
    title: "Replicas",
    format: number,
    isStepped: true,
    lines: [
      { name: "replicas", label: "Replicas", color: "accent" },
      { name: "consumers", label: "Consumers", color: "teal" },
    ],
  },
];

function timeToDrain(row: QueueRow): { value: string; hint: string } {
  if (row.secondsToDrain !== null) return { value: duration(row.secondsToDrain), hint: "at the recent pace" };
  if (row.ready === 0) return { value: "Empty", hint: "nothing waits" };
  return { value: UNKNOWN, hint: row.trend ? `the backlog is ${row.trend}` : "not known yet" };
}

function History({ details, cluster, query }: { details: QueueDetails; cluster: Cluster; query: URLSearchParams }) {
  const { startedAt } = cluster.state;
  const [span, end] = [query.get("span"), details.history.at.at(-1) ?? startedAt];
  const start = Math.min(end - 60, Math.max(details.history.at[0] ?? startedAt, end - (Number(span) || Infinity)));
  return (
    <>
      <div class="title">
        <p class="legend">
          <span>History begins when this command started, at {moment(startedAt)}.</span>
          <span>
            <i class="marker scale" /> Scaling decision
          </span>
          <span>
            <i class="marker rollout" /> Rollout
          </span>
        </p>
        <nav class="segments" aria-label="Time span">
          {Object.entries(SPANS).map(([label, seconds]) => (
            <a key={label} href={changed({ span: seconds })} aria-current={seconds === span}>
              {label}
            </a>
          ))}
        </nav>
      </div>
      <div class="halves">
        {CHARTS.map((kind) => (
          <Chart
            key={kind.title}
            kind={kind}
            history={details.history}
            markers={details.markers}
            range={[start, end]}
          />
        ))}
      </div>
    </>
  );
}

function Settings({ settings }: QueueDetails) {
  if (!settings.length) return <Empty title="The settings are not known">The queue was not found on its broker.</Empty>;
  return (
    <table class="wraps">
      <thead>
        <tr>
          <th>Setting</th>
          <th>Value</th>
          <th>Comes from</th>
        </tr>
      </thead>
      <tbody>
        {settings.map(({ name, value, source }) => (
          <tr key={name}>
            <td>{name}</td>
            <td>
              <code>{value}</code>
            </td>
            <td class="muted">{source}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Conditions({ conditions }: QueueDetails) {
  if (!conditions.length) return <Empty title="There is no condition yet">Check that the operator runs.</Empty>;
  return (
    <ul class="log">
      {conditions.map(({ subject, type, status, reason, message, since }) => (
        <li key={`${subject} ${type}`}>
          <div class="heading">
            <Pill tone={(type === "Ready") === (status === "True") ? "good" : "warn"}>{`${type}: ${status}`}</Pill>
            <b>{subject}</b> {reason !== type && reason} <time>{since && ago(since)}</time>
          </div>
          <p>{message}</p>
        </li>
      ))}
    </ul>
  );
}

function Events({ events, markers }: QueueDetails) {
  const rollouts = markers.filter((each) => each.kind === "rollout");
  const entries = [
    ...events.map((each) => ({ ...each, at: secondsOf(each.time) })),
    ...rollouts.map(({ at, text }) => ({ at, subject: "", warning: false, reason: "Rollout", message: text })),
  ].sort((a, b) => b.at - a.at);
  if (!entries.length)
    return <Empty title="There are no recent events">Kubernetes keeps them for about an hour.</Empty>;
  return (
    <ul class="log">
      {entries.slice(0, EVENTS_SHOWN).map(({ at, subject, warning, reason, message }, index) => (
        <li key={index}>
          <div class="heading">
            <Pill tone={warning ? "warn" : "plain"}>{reason}</Pill>
            <b>{subject}</b> <time>{moment(at)}</time>
          </div>
          <p>{message}</p>
        </li>
      ))}
    </ul>
  );
}

export function QueuePage({ cluster, query, namespace, name }: { cluster: Cluster; query: URLSearchParams } & Named) {
  useTitle(name);
  const row = cluster.queues.get(`${namespace}/${name}`);
  const { data: details, failure } = usePolled<QueueDetails>(row ? `queues/${namespace}/${name}` : null, 2);
  if (!row) {
    return (
      <Empty title={`There is no Queue ${name} in namespace ${namespace}`}>
        It may have been deleted. The <a href={href([])}>overview</a> lists those that there are.
      </Empty>
    );
  }
  const own = cluster.problemsOf("Queue", row);
  const workers = row.workers.flatMap((each) => cluster.workers.get(pathOf(each)) ?? []);
  const problems = [
    ...cluster.diagnosis.problems.filter((each) => each.kind === "Broker" && pathOf(each) === row.broker),
    ...own,
    ...workers.flatMap((each) => cluster.problemsOf("Worker", each)),
  ];
  const explanations = row.causes.filter((cause) => !problems.some((each) => each.reason === cause.reason));
  const letters = row.deadLetterQueue ? lettersHref({ kind: "queue", namespace, name }) : undefined;
  return (
    <>
      <div class="title">
        <div>
          <h1>
            {name} <Status cluster={cluster} status={row.status} problems={own} />
          </h1>
          <p class="muted">
            Queue in namespace {namespace} · <code>{row.queue}</code> in vhost <code>{row.vhost ?? UNKNOWN}</code> of
            Broker {row.broker}
          </p>
        </div>
        <div class="controls">
          <a class="button" href={topologyHref(row, `queue:${row.queue}`)}>
            Show in topology
          </a>
        </div>
      </div>
      {problems.length > 0 && (
        <Card title="Needs attention">
          <Problems cluster={cluster} problems={problems} />
        </Card>
      )}
      {explanations.length > 0 && (
        <Card title="Why messages wait">
          <ul class="findings">
            {explanations.map((cause) => (
              <FindingItem key={cause.reason} finding={cause} tone="plain" />
            ))}
          </ul>
        </Card>
      )}
      <div class="stats">
        <Stat label="Ready" value={number(row.ready)} hint={`${number(row.unacknowledged)} unacked`} />
        <Stat label="Time to drain" {...timeToDrain(row)} />
        <Stat label="Finished/s" value={rate(row.rateOut)} hint={`${rate(row.rateIn)} arriving`} />
        <Stat
          label="Failing"
          value={percent(row.failureRatio)}
          hint="of recent deliveries"
          tone={own.some((each) => each.reason === "MessagesFailing") && "bad"}
        />
        <Stat
          label="Dead letters"
          value={number(row.deadLetters)}
          hint={letters ? "See them" : "none are kept"}
          href={letters}
          tone={Boolean(row.deadLetters) && "warn"}
        />
      </div>
      {!details &&
        (failure ? <Notice tone="bad">{failure}</Notice> : <Loading>Reading its history and events…</Loading>)}
      {details && <History details={details} cluster={cluster} query={query} />}
      {workers.length > 0 && (
        <Card title="Workers">
          <Table parameter="workers" query={query} columns={workerColumns(cluster)} rows={workers} />
        </Card>
      )}
      {details?.unread.map((line) => (
        <Notice key={line} tone="warn">
          {line}
        </Notice>
      ))}
      {details && (
        <div class="halves">
          <div class="stack">
            <Card title="Settings in effect">
              <Settings {...details} />
            </Card>
            <Card title="Conditions">
              <Conditions {...details} />
            </Card>
          </div>
          <Card title="Events">
            <Events {...details} />
          </Card>
        </div>
      )}
    </>
  );
}
