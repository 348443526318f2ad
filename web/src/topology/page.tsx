import { amend, changed, go, href, lettersHref, queueHref } from "../address";
import { usePolled } from "../api";
import type { Cluster } from "../cluster";
import { counted, number } from "../format";
import { Card, Empty, FindingItem, Loading, Notice, useTitle } from "../parts";
import type { Graph, GraphNode, Place, Subject } from "../types";
import { Drawing, KIND_NAMES, problemsOn } from "./drawing";
import { MOST_NODES, neighbourhood } from "./layout";

const MOST_SUGGESTED = 2000;
const QUEUES_NAMED = 8;
const NO_ROUTE = { exchange: null, key: null, headers: null };

function RouteForm({ graph, query }: { graph: Graph; query: URLSearchParams }) {
  const exchanges = graph.nodes.filter((node) => node.kind === "exchange" && node.id !== "exchange:");
  const exchange = query.get("exchange") ?? exchanges[0]?.name ?? "";
  const typed = (name: string) => (event: { currentTarget: HTMLInputElement }) =>
    amend({ exchange, [name]: event.currentTarget.value || null });
  return (
    <form
      class="controls route"
      onSubmit={(event) => {
        event.preventDefault();
        go({ exchange });
      }}
    >
      <label>
        Publish to
        <select value={exchange} onChange={(event) => go({ exchange: event.currentTarget.value })}>
          {exchanges.map(({ name }) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
          <option value="">the default exchange</option>
        </select>
      </label>
      <label>
        Routing key
        <input value={query.get("key") ?? ""} onInput={typed("key")} placeholder="order.paid" spellcheck={false} />
      </label>
      <label>
        Headers
        <input
          value={query.get("headers") ?? ""}
          onInput={typed("headers")}
          placeholder="region=eu, priority=5"
          spellcheck={false}
        />
      </label>
      <button type="submit" class="button">
        Trace
      </button>
      {query.has("exchange") && (
        <a class="button" href={changed(NO_ROUTE)}>
          Clear
        </a>
      )}
    </form>
  );
}

function RouteResult({ queues, notes }: NonNullable<Graph["route"]>) {
  const more = queues.length > QUEUES_NAMED ? ` and ${number(queues.length - QUEUES_NAMED)} more` : "";
  return (
    <p class="result" role="status">
      {queues.length > 0 && (
        <>
          It reaches <b>{queues.slice(0, QUEUES_NAMED).join(", ")}</b>
          {more}.{" "}
        </>
      )}
      {notes.join(" ")} <span class="muted">No message is sent.</span>
    </p>
  );
}

/** The resources whose dead letters or unroutable messages a node stands for, or keeps. */
function subjectsAt(cluster: Cluster, place: Place, node: GraphNode): Subject[] {
  const isHere = (row: Place) => row.broker === place.broker && row.vhost === place.vhost;
  const means = (kind: string, name: string, holder: string | null) =>
    holder && [`${kind}:${name}`, `queue:${holder}`].includes(node.id);
  return [
    ...cluster.diagnosis.queues.flatMap(({ namespace, name, ...row }): Subject[] =>
      namespace && name && isHere(row) && means("queue", row.queue, row.deadLetterQueue)
        ? [{ kind: "queue", namespace, name }]
        : [],
    ),
    ...cluster.diagnosis.exchanges.flatMap((row): Subject[] =>
      isHere(row) && means("exchange", row.exchange, row.unroutableQueue) ? [{ ...row, kind: "exchange" }] : [],
    ),
  ];
}

function Focus({ cluster, place, node }: { cluster: Cluster; place: Place; node: GraphNode }) {
  const [problems, { resource }] = [problemsOn(cluster, node), node];
  const facts = [
    resource ? `${resource.kind} ${resource.namespace}/${resource.name}` : KIND_NAMES[node.kind],
    node.detail,
  ];
  return (
    <aside class="focus" aria-label="The chosen object">
      <header>
        <div class="name">
          <b>{node.name}</b>
          <small>
            {[...facts, node.messages !== null && counted(node.messages, "message")].filter(Boolean).join(" · ")}
          </small>
        </div>
        <a class="icon-button" aria-label="Close" href={changed({ focus: null })}>
          ✕
        </a>
        <div class="controls">
          {resource?.kind === "Queue" && (
            <a class="button" href={queueHref(resource)}>
              Open the queue
            </a>
          )}
          {subjectsAt(cluster, place, node)
            .slice(0, 3)
            .map((subject) => (
              <a key={lettersHref(subject)} class="button" href={lettersHref(subject)}>
                {subject.kind === "queue" ? "Dead letters" : "Unroutable messages"} of {subject.name}
              </a>
            ))}
        </div>
      </header>
      <ul class="findings">
        {problems.map((each) => (
          <FindingItem key={each.reason + each.message} finding={each} tone={cluster.toneOf(each)} />
        ))}
      </ul>
    </aside>
  );
}

function Find({ graph }: { graph: Graph }) {
  const find = (input: HTMLInputElement) => {
    const text = input.value.trim();
    const node = graph.nodes.find((each) => each.name === text) ?? graph.nodes.find((each) => each.name.includes(text));
    input.setCustomValidity(node ? "" : "Nothing in this vhost has that in its name.");
    if (input.reportValidity() && node && text) go({ focus: node.id });
  };
  return (
    <>
      <input
        type="search"
        list="objects"
        aria-label="Go to an object"
        placeholder="Go to an object  ( / )"
        onChange={(event) => find(event.currentTarget)}
      />
      <datalist id="objects">
        {graph.nodes.slice(0, MOST_SUGGESTED).map((node) => (
          <option key={node.id} value={node.name} />
        ))}
      </datalist>
    </>
  );
}

function Vhost({
  cluster,
  query,
  place,
}: {
  cluster: Cluster;
  query: URLSearchParams;
  place: { broker: string; vhost: string };
}) {
  const asked = new URLSearchParams([...Object.entries(place), ...[...query].filter(([name]) => name in NO_ROUTE)]);
  const { data: graph, failure } = usePolled<Graph>(`topology?${asked}`, 3);
  if (!graph) {
    return failure ? (
      <Notice tone="bad">
        {failure} <a href={changed(NO_ROUTE)}>Start again</a>
      </Notice>
    ) : (
      <Loading>Drawing the vhost…</Loading>
    );
  }
  const chosen = graph.nodes.find((node) => node.id === query.get("focus"));
  const centre = chosen ?? graph.nodes.find((node) => problemsOn(cluster, node).length) ?? graph.nodes[0];
  if (!centre) return <Empty title="There is nothing to draw">Apply a Queue or an Exchange for this vhost.</Empty>;
  const shown = neighbourhood(graph, [...(graph.route?.nodes ?? []), ...(chosen || !graph.route ? [centre.id] : [])]);
  const around = graph.route ? "the route" : centre.name;
  return (
    <Card title={`vhost ${place.vhost}`} aside={<Find graph={graph} />}>
      <div class="tracing">
        <RouteForm graph={graph} query={query} />
        {failure ? (
          <p class="result bad" role="alert">
            {failure}
          </p>
        ) : (
          graph.route && <RouteResult {...graph.route} />
        )}
      </div>
      <div class="stage">
        {shown.size ? (
          <Drawing
            cluster={cluster}
            graph={failure ? { ...graph, route: null } : graph}
            shown={shown}
            focus={chosen?.id ?? null}
          />
        ) : (
          <Empty title="The message passes nothing that is drawn" />
        )}
        {chosen && <Focus cluster={cluster} place={place} node={chosen} />}
      </div>
      <footer class="legend">
        <span>
          <i class="stroke binding" /> Binding or consumer
        </span>
        <span>
          <i class="stroke failure" /> Retry, dead letter or unroutable
        </span>
        <span>
          <i class="stroke link" /> Shovel or federation
        </span>
        {graph.nodes.length > MOST_NODES && (
          <b>
            {shown.size} of {number(graph.nodes.length)} objects, around {around}. Choose one to move there.
          </b>
        )}
      </footer>
    </Card>
  );
}

export function TopologyPage({ cluster, query }: { cluster: Cluster; query: URLSearchParams }) {
  useTitle("Topology");
  const { vhosts } = cluster.state;
  const place = query.has("vhost")
    ? vhosts.find((each) => each.broker === query.get("broker") && each.vhost === query.get("vhost"))
    : vhosts[0];
  const choose = (index: number) => {
    location.hash = href(["topology"], vhosts[index]);
  };
  return (
    <>
      <div class="title">
        <h1>Topology</h1>
        {place && (
          <select
            aria-label="vhost"
            value={vhosts.indexOf(place)}
            onChange={(event) => choose(Number(event.currentTarget.value))}
          >
            {vhosts.map(({ broker, vhost }, index) => (
              <option key={index} value={index}>
                vhost {vhost} of Broker {broker}
              </option>
            ))}
          </select>
        )}
      </div>
      {place ? (
        <Vhost key={`${place.broker} ${place.vhost}`} cluster={cluster} query={query} place={place} />
      ) : vhosts.length ? (
        <Empty title="No resource is in that vhost">
          <a href={href(["topology"])}>See another</a>
        </Empty>
      ) : (
        <Empty title="There is nothing to draw">Apply a Broker with a Queue or an Exchange, and it shows here.</Empty>
      )}
    </>
  );
}
