/** Every view is in the address, after the #. The token stays in front of it. */

import { useEffect, useState } from "preact/hooks";
import type { Named, Place, Subject } from "./types";

type Changes = Record<string, string | null>;

export interface Address {
  path: string[];
  query: URLSearchParams;
}

function current(): Address {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean), query: new URLSearchParams(query.join("?")) };
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    const update = () => setAddress(current());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return address;
}

/** Parts of a path are names of resources, which need no escaping. Any other text goes into the query. */
export function href(path: string[], changes: Changes = {}, before = new URLSearchParams()): string {
  const query = new URLSearchParams(before);
  for (const [name, value] of Object.entries(changes)) value === null ? query.delete(name) : query.set(name, value);
  return `#/${path.join("/")}${query.size ? `?${query}` : ""}`;
}

/** This view with another query. null removes a parameter. */
export const changed = (changes: Changes) => href(current().path, changes, current().query);

export function go(changes: Changes): void {
  location.hash = changed(changes);
}

/** Like `go`, but Back does not stop there. It is for what changes with each key. */
export function amend(changes: Changes): void {
  history.replaceState(null, "", changed(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export const pathOf = ({ namespace, name }: { namespace: string | null; name: string | null }) =>
  `${namespace}/${name}`;
export const queueHref = ({ namespace, name }: Named) => href(["queues", namespace, name]);
export const lettersHref = ({ kind, namespace, name }: Subject) => href(["dead-letters", kind, namespace, name]);
export const topologyHref = ({ broker, vhost }: Place, focus: string) => href(["topology"], { broker, vhost, focus });
