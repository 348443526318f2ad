/** Where dead letters and unroutable messages are. It shows counts alone, so it reads no message. */

import { lettersHref } from "../address";
import type { Cluster } from "../cluster";
import { percent } from "../format";
import { Card, Empty, Figure, useTitle } from "../parts";
import { type Column, Table } from "../table";
import type { Count, Place, Subject } from "../types";
import { Filters, isFiltered, passes } from "./filters";

interface Row extends Subject, Place {
  holder: string;
  count: Count;
  failureRatio: Count;
}

const COLUMNS: Column<Row>[] = [
  {
    title: "From",
    value: (row) => row.name,
    cell: (row) => (
      <div class="name">
        <a href={lettersHref(row)}>{row.name}</a>
        <small>{row.namespace}</small>
      </div>
    ),
  },
  { title: "Kind", value: (row) => row.kind, cell: (row) => (row.kind === "queue" ? "Dead letters" : "Unroutable") },
  { title: "Kept in", optional: true, value: (row) => row.holder, cell: (row) => <code>{row.holder}</code> },
  { title: "Vhost", optional: true, value: (row) => row.vhost, cell: (row) => row.vhost },
  {
    title: "Failing now",
    numeric: true,
    optional: true,
    value: (row) => row.failureRatio,
    cell: (row) => <Figure value={row.failureRatio} format={percent} />,
  },
  { title: "Messages", numeric: true, value: (row) => row.count, cell: (row) => <Figure value={row.count} /> },
];

export function DeadLettersIndex({ cluster, query }: { cluster: Cluster; query: URLSearchParams }) {
  useTitle("Dead letters");
  const { queues, exchanges } = cluster.diagnosis;
  const rows = [
    ...queues.flatMap(({ namespace, name, deadLetterQueue: holder, ...row }): Row[] =>
      namespace && name && holder ? [{ ...row, kind: "queue", namespace, name, holder, count: row.deadLetters }] : [],
    ),
    ...exchanges.flatMap(({ unroutableQueue: holder, ...row }): Row[] =>
      holder ? [{ ...row, kind: "exchange", holder, count: row.unroutableMessages, failureRatio: null }] : [],
    ),
  ]
    .filter((row) => row.count !== 0 && passes(query, { ...row, places: [row], words: [row.name, row.holder] }))
    .sort((a, b) => (b.count ?? 0) - (a.count ?? 0));
  return (
    <>
      <div class="title">
        <h1>Dead letters</h1>
        <Filters cluster={cluster} query={query} />
      </div>
      <Card title="Where they are">
        {rows.length ? (
          <Table parameter="order" query={query} columns={COLUMNS} rows={rows} />
        ) : (
          <Empty title={isFiltered(query) ? "None matches the filters" : "There are no dead letters"}>
            A Queue shows here once one of its messages has failed for good, and an Exchange once its{" "}
            <code>unroutableQueue</code> holds one.
          </Empty>
        )}
      </Card>
    </>
  );
}
