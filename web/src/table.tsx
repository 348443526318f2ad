/** A table whose order is in the address. It shows its first rows, and more on request. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { amend } from "./address";
import { number } from "./format";

const PAGE = 50;
const collator = new Intl.Collator("en", { numeric: true });

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** What to sort by. */
  value?: (row: Row) => string | number | null;
  numeric?: boolean;
  /** A narrow window leaves it out. */
  optional?: boolean;
}

interface Props<Row> {
  /** The parameter of the address that holds the order: a column's title, after a minus if it descends. */
  parameter: string;
  query: URLSearchParams;
  columns: Column<Row>[];
  rows: Row[];
}

export function Table<Row>({ parameter, query, columns, rows }: Props<Row>) {
  const [most, setMost] = useState(PAGE);
  const order = query.get(parameter) ?? "";
  const sorting = columns.find((column) => column.title === order.replace(/^-/, ""));
  const sign = order.startsWith("-") ? -1 : 1;
  const compare = (one: Row, other: Row) => {
    const [a, b] = [one, other].map((row) => sorting?.value?.(row) ?? -1);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(`${a}`, `${b}`));
  };
  const sortBy = (column: Column<Row>) => {
    const descends = column === sorting ? sign > 0 : column.numeric;
    amend({ [parameter]: `${descends ? "-" : ""}${column.title}` });
  };
  const classOf = (column: Column<Row>) => `${column.numeric ? "numeric" : ""} ${column.optional ? "optional" : ""}`;
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th
                key={column.title}
                class={classOf(column)}
                aria-sort={column === sorting ? (sign > 0 ? "ascending" : "descending") : undefined}
              >
                {column.value ? (
                  <button type="button" onClick={() => sortBy(column)}>
                    {column.title}
                  </button>
                ) : (
                  column.title
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {(sorting ? rows.toSorted(compare) : rows).slice(0, most).map((row, index) => (
            <tr key={index}>
              {columns.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > most && (
        <footer>
          {number(most)} of {number(rows.length)} are shown.
          <button type="button" class="button" onClick={() => setMost(most * 4)}>
            Show more
          </button>
        </footer>
      )}
    </div>
  );
}
