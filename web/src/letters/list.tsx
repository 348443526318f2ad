import { changed } from "../address";
import { moment, size } from "../format";
import type { Entry } from "../types";

interface Props {
  entries: Entry[];
  areDead: boolean;
  ticked: Set<string>;
  onTick: (ticked: Set<string>) => void;
}

/** Twins have one fingerprint, so each row's key also has its number among them. */
function rowKeys(entries: Entry[]): string[] {
  const seen = new Map<string, number>();
  return entries.map(({ fingerprint }) => {
    seen.set(fingerprint, (seen.get(fingerprint) ?? 0) + 1);
    return `${fingerprint}/${seen.get(fingerprint)}`;
  });
}

export const fingerprintsOf = (ticked: Set<string>) => [...ticked].map((key) => key.slice(0, key.indexOf("/")));

export function MessageList({ entries, areDead, ticked, onTick }: Props) {
  const keys = rowKeys(entries);
  const toggle = (key: string) =>
    onTick(new Set(ticked.has(key) ? [...ticked].filter((each) => each !== key) : [...ticked, key]));
  return (
    <table class="messages">
      <thead>
        <tr>
          <th class="tick">
            <input
              type="checkbox"
              aria-label="Select all that are listed"
              checked={ticked.size === keys.length}
              onChange={(event) => onTick(new Set(event.currentTarget.checked ? keys : []))}
            />
          </th>
          <th>Message</th>
          <th class="optional key">Routing key</th>
          {areDead && <th class="optional reason">Reason</th>}
          <th class="numeric time">{areDead ? "Died" : "Timestamp"}</th>
        </tr>
      </thead>
      <tbody>
        {entries.map((entry, index) => {
          const key = keys[index] as string;
          return (
            <tr key={key} class={ticked.has(key) ? "ticked" : ""}>
              <td class="tick">
                <input
                  type="checkbox"
                  aria-label={`Select ${entry.selector}`}
                  checked={ticked.has(key)}
                  onChange={() => toggle(key)}
                />
              </td>
              <td>
                <a href={changed({ message: entry.fingerprint })}>
                  <span>
                    {entry.selector} <small>{size(entry.bytes)}</small>
                  </span>
                  <code>{entry.preview}</code>
                </a>
              </td>
              <td class="optional">{entry.routingKey}</td>
              {areDead && <td class="optional muted">{entry.reason}</td>}
              <td class="numeric muted">{moment(entry.died)}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
