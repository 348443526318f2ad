/** What needs somebody. Resources with the same problem share an entry. */

import { useState } from "preact/hooks";
import { href, lettersHref, pathOf, queueHref } from "../address";
import type { Cluster } from "../cluster";
import { number } from "../format";
import { FindingItem } from "../parts";
import type { Problem } from "../types";

const NAMES_SHOWN = 4;
const ENTRIES_SHOWN = 6;

function ResourceName({ cluster, problem }: { cluster: Cluster; problem: Problem }) {
  const name = cluster.hasManyNamespaces ? pathOf(problem) : problem.name;
  if (problem.kind === "Queue") return <a href={queueHref(problem)}>{name}</a>;
  const worker = problem.kind === "Worker" ? cluster.workers.get(pathOf(problem)) : undefined;
  const queue = worker?.queues.find((path) => cluster.queues.has(path));
  return queue ? <a href={href(["queues", queue])}>{name}</a> : <b>{name}</b>;
}

function Shortcut({ cluster, problem }: { cluster: Cluster; problem: Problem }) {
  const isUnroutable = problem.reason === "UnroutableMessages";
  const hasDead = problem.kind === "Queue" && cluster.queues.get(pathOf(problem))?.deadLetters;
  return isUnroutable || hasDead ? (
    <a class="button" href={lettersHref({ ...problem, kind: isUnroutable ? "exchange" : "queue" })}>
      {isUnroutable ? "See the messages" : "See dead letters"}
    </a>
  ) : null;
}

export function Problems({ cluster, problems }: { cluster: Cluster; problems: Problem[] }) {
  const [all, setAll] = useState(false);
  const entries = [...Map.groupBy(problems, (each) => `${each.kind} ${each.reason} ${each.message}`).values()];
  return (
    <>
      <ul class="findings">
        {entries.slice(0, all ? undefined : ENTRIES_SHOWN).map(([first, ...others]) => {
          if (!first) return null;
          return (
            <FindingItem
              key={`${first.kind} ${pathOf(first)} ${first.reason}`}
              finding={first}
              tone={cluster.toneOf(first)}
              action={!others.length && <Shortcut cluster={cluster} problem={first} />}
            >
              <span class="names">
                {first.kind}
                {[first, ...others].slice(0, NAMES_SHOWN).map((each) => (
                  <ResourceName key={pathOf(each)} cluster={cluster} problem={each} />
                ))}
                {others.length >= NAMES_SHOWN && `and ${number(others.length + 1 - NAMES_SHOWN)} more`}
              </span>
            </FindingItem>
          );
        })}
      </ul>
      {!all && entries.length > ENTRIES_SHOWN && (
        <footer>
          <button type="button" class="button" onClick={() => setAll(true)}>
            Show {number(entries.length - ENTRIES_SHOWN)} more
          </button>
        </footer>
      )}
    </>
  );
}
