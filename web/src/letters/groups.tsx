/** The kinds of message that a queue holds, largest first. */

import { changed, go } from "../address";
import { moment, number } from "../format";
import { Card } from "../parts";
import type { Looked, Selection } from "../types";

export const HEADER = "header:";
const KEYS = { "routing-key": "Routing key", reason: "Reason", type: "Type", hour: "Hour" };
export const NO_GROUP = { group: null, absent: null, message: null };

export function chosenGroup(query: URLSearchParams): { by: string; group: Selection["group"] } {
  const by = query.get("by") ?? "routing-key";
  return { by, group: query.has("group") || query.has("absent") ? { by, value: query.get("group") } : undefined };
}

export function groupName(by: string, value: string | null): string {
  if (value === null) return "(none)";
  return by === "hour" ? `from ${moment(value)}` : value || '""';
}

export function Groups({ looked, query }: { looked: Looked | null; query: URLSearchParams }) {
  const { by, group } = chosenGroup(query);
  const { largest = [], more = 0 } = looked?.groups[by] ?? {};
  const byHeader = (name: string) => go({ ...NO_GROUP, by: name ? HEADER + name : null });
  return (
    <Card title="Groups">
      <div class="grouping">
        <nav class="segments" aria-label="Group by">
          {Object.entries(KEYS).map(([key, title]) => (
            <a key={key} href={changed({ ...NO_GROUP, by: key })} aria-current={key === by}>
              {title}
            </a>
          ))}
        </nav>
        <input
          key={by}
          aria-label="Group by a header"
          placeholder="or by a header: its name, then Enter"
          spellcheck={false}
          defaultValue={by.startsWith(HEADER) ? by.slice(HEADER.length) : ""}
          onChange={(event) => byHeader(event.currentTarget.value.trim())}
        />
      </div>
      <ul class="groups">
        <li>
          <a href={changed(NO_GROUP)} aria-current={!group}>
            <span>All messages</span>
            <b>{number(looked?.count ?? null)}</b>
          </a>
        </li>
        {largest.map(({ value, count, first, last }) => (
          <li key={JSON.stringify(value)}>
            <a
              href={changed({ ...NO_GROUP, ...(value === null ? { absent: "" } : { group: value }) })}
              aria-current={group?.value === value}
            >
              <span class={value === null ? "muted" : "value"}>{groupName(by, value)}</span>
              <b>{number(count)}</b>
              <i style={{ width: `${(100 * count) / (looked?.count ?? count)}%` }} />
              {first && <small>{first === last ? moment(first) : `${moment(first)} to ${moment(last)}`}</small>}
            </a>
          </li>
        ))}
      </ul>
      {more > 0 && <footer>{number(more)} smaller groups are not shown.</footer>}
    </Card>
  );
}
