import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { firstFew } from "../shared/core/values/text.ts";
import { useQuery } from "./address.ts";
import type { Live } from "./server.ts";

export type State = "ready" | "progressing" | "failed" | "waiting" | "unknown";

/** Each state has a shape and a word as well as a colour. */
export const APPEARANCE: Record<State, { sign: string; word: string }> = {
  ready: { sign: "✓", word: "Ready" },
  progressing: { sign: "◐", word: "In progress" },
  failed: { sign: "✕", word: "Failed" },
  waiting: { sign: "○", word: "Waiting" },
  unknown: { sign: "?", word: "Unknown" },
};

export const Sign = ({ state }: { state: State }): VNode => (
  <span class={`sign ${state}`} role="img" aria-label={APPEARANCE[state].word}>
    {APPEARANCE[state].sign}
  </span>
);

export const Badge = ({ state, reason }: { state: State; reason?: string }): VNode => (
  <span class={`badge ${state}`}>
    <Sign state={state} /> {reason || APPEARANCE[state].word}
  </span>
);

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function Time({ at }: { at: string | undefined }): VNode {
  const [, redraw] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => redraw(Date.now()), 20_000);
    return () => clearInterval(timer);
  }, []);
  const seconds = (Date.parse(at ?? "") - Date.now()) / 1000;
  if (!at || Number.isNaN(seconds)) return <span class="quiet">–</span>;
  const [unit, size] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  const words =
    unit && size
      ? new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit)
      : seconds > 0
        ? "within a minute"
        : "just now";
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {words}
    </time>
  );
}

/** The date and the time in a zone, which may not be the reader's. */
export const timeIn = (at: string, timeZone: string): string =>
  new Intl.DateTimeFormat("en-GB", {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    timeZone,
  }).format(new Date(at));

/** The placeholder for an empty list. If a search is active, it says that nothing matches instead. */
export function NoRows({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  const [query] = useQuery("q");
  return query.trim() ? <Empty title={`Nothing here matches “${query}”`} /> : <Empty title={title}>{children}</Empty>;
}

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }): VNode => (
  <div class="empty">
    <strong>{title}</strong>
    {children && <p>{children}</p>}
  </div>
);

export const Section = ({ title, children }: { title: string; children: ComponentChildren }): VNode => (
  <section aria-label={title}>
    <h2>{title}</h2>
    {children}
  </section>
);

export const Table = ({ columns, children }: { columns: string[]; children: ComponentChildren }): VNode => (
  <div class="card scrolls">
    <table>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column} scope="col">
              {column}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  </div>
);

export const Notes = ({ notes }: { notes: string[] }): VNode => (
  <>
    {notes.map((note) => (
      <p key={note} class="note">
        {note}
      </p>
    ))}
  </>
);

export const Unread = ({ clusters }: { clusters: string[] }): VNode => (
  <Notes
    notes={clusters.length > 0 ? [`Not included, since they have not answered: ${firstFew(clusters).join(", ")}.`] : []}
  />
);

/** The heading, the search field if there is one, and the loading and error states that every view shares. */
export function View<T>({
  title,
  within,
  live,
  searches,
  children,
}: {
  title: string;
  within?: string;
  live: Live<T>;
  searches?: string;
  children: (data: T) => ComponentChildren;
}): VNode {
  const [query, setQuery] = useQuery("q");
  useEffect(() => {
    document.title = `${title} · wakeline`;
  }, [title]);
  const { data, error } = live;
  return (
    <>
      <div class="heading">
        <div>
          {within && <p class="quiet">{within}</p>}
          <h1>{title}</h1>
        </div>
        {searches && (
          <input
            type="search"
            aria-label={searches}
            placeholder={`${searches}  ( / )`}
            value={query}
            onInput={(event) => setQuery(event.currentTarget.value)}
          />
        )}
      </div>
      {error && (
        <p class="alert" role="alert">
          <Sign state="failed" /> {error.message} {data && <strong>What is shown below may no longer be true.</strong>}
        </p>
      )}
      {data ? (
        <div class={error ? "outdated" : undefined} inert={error !== undefined}>
          {children(data)}
        </div>
      ) : (
        !error && (
          <p class="quiet" role="status">
            Loading…
          </p>
        )
      )}
    </>
  );
}

/** Whether every word of the search is somewhere in the texts. */
export function useSearch(): (...texts: (string | undefined)[]) => boolean {
  const words = useQuery("q")[0].toLowerCase().split(/\s+/).filter(Boolean);
  return (...texts) => words.every((word) => texts.some((text) => text?.toLowerCase().includes(word)));
}

/** Shows the first items of a long list, and the rest on request. */
export function useFirst<T>(items: T[], most: number): [T[], VNode | false] {
  const [isWhole, setWhole] = useState(false);
  const button = items.length > most && (
    <button type="button" class="plain" onClick={() => setWhole(!isWhole)}>
      {isWhole ? "Show fewer" : `Show all ${items.length}`}
    </button>
  );
  return [isWhole ? items : items.slice(0, most), button];
}
