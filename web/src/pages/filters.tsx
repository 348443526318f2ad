/** Narrowing a page by text, namespace, Broker and vhost. */

import { amend, go } from "../address";
import type { Cluster } from "../cluster";
import type { Place } from "../types";

export interface Traits {
  namespace: string | null;
  places: Place[];
  words: (string | null)[];
}

export const NO_FILTERS = { search: null, namespace: null, broker: null, vhost: null };
export const isFiltered = (query: URLSearchParams) => Object.keys(NO_FILTERS).some((name) => query.has(name));

export function passes(query: URLSearchParams, { namespace, places, words }: Traits): boolean {
  const allows = (name: string, value: string | null) => !query.has(name) || query.get(name) === value;
  const text = [namespace, ...words].join(" ").toLowerCase();
  const searched = (query.get("search") ?? "").toLowerCase().split(/\s+/);
  const isPlaced = (place: Place) =>
    allows("broker", place.broker) && (place.vhost === null || allows("vhost", place.vhost));
  const anywhere = !query.has("broker") && !query.has("vhost");
  return (
    allows("namespace", namespace) &&
    (anywhere || places.some(isPlaced)) &&
    searched.every((word) => text.includes(word))
  );
}

export function Filters({ cluster, query }: { cluster: Cluster; query: URLSearchParams }) {
  const { queues, exchanges, workers, problems } = cluster.diagnosis;
  const placed = [...queues, ...exchanges];
  const choices = [
    {
      name: "namespace",
      all: "All namespaces",
      values: [...placed, ...workers, ...problems].map((row) => row.namespace),
    },
    { name: "broker", all: "All Brokers", values: placed.map((row) => row.broker) },
    { name: "vhost", all: "All vhosts", values: placed.map((row) => row.vhost) },
  ];
  return (
    <div class="controls">
      <input
        type="search"
        placeholder="Search  ( / )"
        aria-label="Search"
        value={query.get("search") ?? ""}
        onInput={(event) => amend({ search: event.currentTarget.value || null })}
      />
      {choices.map(({ name, all, values }) => (
        <select
          key={name}
          aria-label={name}
          value={query.get(name) ?? ""}
          onChange={(event) => go({ [name]: event.currentTarget.value || null })}
        >
          <option value="">{all}</option>
          {[...new Set([...values, query.get(name)].filter((value) => value !== null))].sort().map((value) => (
            <option key={value} value={value}>
              {value}
            </option>
          ))}
        </select>
      ))}
    </div>
  );
}
