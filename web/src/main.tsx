/** The frame of every page: navigation, how old the numbers are, and what could not be read. */

import { render } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Address, href, useAddress } from "./address";
import { type Polled, usePolled, withToken } from "./api";
import { Cluster } from "./cluster";
import { ago, moment } from "./format";
import { RunningActions } from "./letters/actions";
import { LettersPage } from "./letters/page";
import { DeadLettersIndex } from "./pages/dead-letters";
import { Overview } from "./pages/overview";
import { QueuePage } from "./pages/queue";
import { Empty, Loading, Notice, Pill, useNow } from "./parts";
import { TopologyPage } from "./topology/page";
import type { State } from "./types";

const OLD_AFTER_SECONDS = 20;
const UNREAD_SHOWN = 3;
const THEMES = ["auto", "light", "dark"];
const TABS = [
  { title: "Overview", path: [], sections: [undefined, "queues"] },
  { title: "Topology", path: ["topology"], sections: ["topology"] },
  { title: "Dead letters", path: ["dead-letters"], sections: ["dead-letters"] },
];

function Page({ cluster, address: { path, query } }: { cluster: Cluster; address: Address }) {
  const [section, first, second, third] = path;
  if (!section) return <Overview cluster={cluster} query={query} />;
  if (section === "topology") return <TopologyPage cluster={cluster} query={query} />;
  if (section === "queues" && first && second) {
    return <QueuePage cluster={cluster} query={query} namespace={first} name={second} />;
  }
  if (section === "dead-letters" && !first) return <DeadLettersIndex cluster={cluster} query={query} />;
  if (section === "dead-letters" && (first === "queue" || first === "exchange") && second && third) {
    return <LettersPage cluster={cluster} query={query} subject={{ kind: first, namespace: second, name: third }} />;
  }
  return (
    <Empty title="There is no such page">
      Start again at the <a href={href([])}>overview</a>.
    </Empty>
  );
}

function Freshness({ data, failure }: Polled<State>) {
  const time = useNow();
  const readAt = data?.readAt;
  const isOld = Boolean(readAt && (failure || data.failure || time - readAt > OLD_AFTER_SECONDS));
  useEffect(() => {
    document.body.classList.toggle("old", isOld);
  }, [isOld]);
  if (!readAt) return null;
  const [tone, text] = isOld
    ? ["warn", `Read ${ago(readAt)}`]
    : data.diagnosis?.unread.length
      ? ["warn", "Partly read"]
      : ["good", "Live"];
  return (
    <span class={`freshness ${tone}`} title={`Last read at ${moment(readAt)}`}>
      {text}
    </span>
  );
}

function ThemeButton() {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "auto");
  useEffect(() => {
    localStorage.setItem("theme", theme);
    document.documentElement.dataset.theme = theme;
    dispatchEvent(new Event("themechange"));
  }, [theme]);
  const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] ?? "auto";
  const label = `The theme is ${theme}. Change it to ${next}.`;
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} onClick={() => setTheme(next)}>
      <svg viewBox="0 0 16 16" width="16" height="16" aria-hidden="true">
        <circle
          cx="8"
          cy="8"
          r="6"
          fill={theme === "dark" ? "currentColor" : "none"}
          stroke="currentColor"
          stroke-width="1.5"
        />
        {theme === "auto" && <path d="M8 2a6 6 0 0 1 0 12z" fill="currentColor" />}
      </svg>
    </button>
  );
}

function Troubles({ data, failure }: Polled<State>) {
  const cause = failure ?? data?.failure;
  const unread = data?.diagnosis?.unread ?? [];
  if (cause) {
    return (
      <Notice tone="bad">
        <strong>
          {data?.readAt ? `These numbers are from ${moment(data.readAt)}.` : "Nothing could be read yet."}
        </strong>{" "}
        {cause} This page keeps trying.
      </Notice>
    );
  }
  return unread.length ? (
    <Notice tone="warn">
      <strong>Some things could not be read, and show as unknown. This page keeps trying.</strong>
      {unread.slice(0, UNREAD_SHOWN).map((line) => (
        <p key={line}>{line}</p>
      ))}
      {unread.length > UNREAD_SHOWN && <p>There are {unread.length - UNREAD_SHOWN} more, which warren status lists.</p>}
    </Notice>
  ) : null;
}

/** "/" goes to the page's search field. */
function onKey(event: KeyboardEvent): void {
  const search = document.querySelector<HTMLElement>("input[type=search]");
  if (event.key === "/" && search && !(event.target as Element).matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
}

function App() {
  const address = useAddress();
  const polled = usePolled<State>("state", 1);
  const state = polled.data;
  const cluster = useMemo(() => state?.diagnosis && new Cluster(state, state.diagnosis), [state]);
  const page = address.path.join("/");
  const main = useRef<HTMLElement>(null);
  const lastPage = useRef(page);
  useEffect(() => {
    if (lastPage.current !== page) main.current?.focus({ preventScroll: true });
    lastPage.current = page;
    scrollTo(0, 0);
  }, [page]);
  return (
    <>
      <header class="top">
        <a class="brand" href={href([])}>
          <img src={withToken("icon.svg")} alt="" width="24" height="24" />
          Warren
        </a>
        <nav aria-label="Pages">
          {TABS.map(({ title, path, sections }) => (
            <a
              key={title}
              href={href(path)}
              aria-current={sections.some((each) => each === address.path[0]) ? "page" : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
        <div class="about">
          {state && (
            <span class="muted optional">{state.namespace ? `Namespace ${state.namespace}` : "All namespaces"}</span>
          )}
          {state?.readOnly && <Pill tone="plain">Read-only</Pill>}
          <Freshness {...polled} />
          <ThemeButton />
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <Troubles {...polled} />
        <RunningActions />
        {cluster && <Page key={page} cluster={cluster} address={address} />}
        {!cluster && !polled.failure && !state?.failure && <Loading>Reading the cluster and its brokers…</Loading>}
      </main>
    </>
  );
}

addEventListener("keydown", onKey);
render(<App />, document.body);
