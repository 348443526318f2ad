/** Requests to the command that serves these pages. */

import { useEffect, useState } from "preact/hooks";

const token = new URLSearchParams(location.search).get("token") ?? "";
const GONE = "The command does not answer. If it has ended, run warren dashboard again and open the address it prints.";

export const withToken = (path: string) => `${path}?token=${encodeURIComponent(token)}`;
export const explain = (error: unknown) => (error instanceof Error ? error.message : String(error));

async function send(path: string, init: RequestInit, headers: Record<string, string>): Promise<Response> {
  const reply = await fetch(`api/${path}`, {
    ...init,
    headers: { Authorization: `Bearer ${token}`, ...headers },
    signal: AbortSignal.timeout(30_000),
  }).catch(() => Promise.reject(new Error(GONE)));
  if (reply.status >= 400) throw new Error(await reply.text());
  return reply;
}

export async function get<T>(path: string): Promise<T> {
  return (await send(path, {}, {})).json();
}

export async function post<T>(path: string, body: object = {}): Promise<T> {
  const init = { method: "POST", body: JSON.stringify(body) };
  return (await send(path, init, { "Content-Type": "application/json" })).json();
}

export interface Polled<T> {
  data: T | null;
  /** Why the last request failed. `data` is then from an earlier one. */
  failure: string | null;
}

/** Asks for `path` again and again. While only its query changes, the last answer stays until the next comes. */
export function usePolled<T>(path: string | null, seconds: number): Polled<T> {
  const resource = path?.split("?")[0];
  const [state, setState] = useState<Polled<T> & { resource?: string }>({ data: null, failure: null });
  useEffect(() => {
    if (path === null) return;
    let [timer, version, ended] = [0, "", false];
    const poll = async () => {
      try {
        const reply = await send(path, {}, version ? { "If-None-Match": version } : {});
        const data = reply.status === 304 ? null : ((await reply.json()) as T);
        version = reply.headers.get("ETag") ?? "";
        if (data && !ended) setState({ data, failure: null, resource });
      } catch (error) {
        version = "";
        const failure = explain(error);
        if (!ended) setState((last) => ({ data: last.resource === resource ? last.data : null, failure, resource }));
      }
      if (!ended) timer = setTimeout(poll, seconds * 1000);
    };
    poll();
    return () => {
      ended = true;
      clearTimeout(timer);
    };
  }, [path, resource, seconds]);
  return state.resource === resource ? state : { data: null, failure: null };
}
