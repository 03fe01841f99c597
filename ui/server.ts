import { useEffect, useState } from "preact/hooks";

const RETRY_MS = 1500;
const TOKEN = "wakeline-token";

/** Moves the token from the URL to local storage, so that the URL can be shared. An invalid token is not stored. */
export async function keepToken(): Promise<void> {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (!token) return;
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
  const trial = await fetch("/api/token", { headers: { authorization: `Bearer ${token}` } }).catch(() => undefined);
  if (trial?.ok) localStorage.setItem(TOKEN, token);
}

export class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Calls the API. `version` identifies the response, for long polling. */
export async function ask(
  path: string,
  order?: object,
  signal?: AbortSignal,
): Promise<{ text: string; version: string }> {
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN)}` };
  const request = { headers, method: order ? "POST" : "GET", body: order && JSON.stringify(order), signal };
  const response = await fetch(`/api${path}`, request).catch(() => {
    throw new Refused(0, "wakeline ui does not answer. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Refused(response.status, (await response.json()).error);
  return { text: await response.text(), version: response.headers.get("etag") ?? "" };
}

/** After an error, `data` is what was last seen, and may no longer be true. */
export type Live<T> = { data?: T; error?: Refused };

/** Keeps data current by long polling. A hidden tab stops polling, so that no cluster is read for it. */
export function useLive<T>(path: string): Live<T> {
  const [live, setLive] = useState<Live<T>>({});
  useEffect(() => {
    let listening = new AbortController();
    const listen = async (signal: AbortSignal): Promise<void> => {
      for (let shown = ""; !signal.aborted; ) {
        try {
          const { text, version } = await ask(`${path}?after=${shown}`, undefined, signal);
          if (version !== shown) setLive({ data: JSON.parse(text) });
          shown = version;
          if (document.hidden) return;
        } catch (caught) {
          if (signal.aborted) return;
          const error = caught as Refused;
          shown = "";
          setLive(({ data }) => ({ data: error.status === 404 ? undefined : data, error }));
          await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        }
      }
    };
    const restart = (): void => {
      listening.abort();
      listening = new AbortController();
      if (!document.hidden) void listen(listening.signal);
    };
    void listen(listening.signal);
    document.addEventListener("visibilitychange", restart);
    return () => {
      document.removeEventListener("visibilitychange", restart);
      listening.abort();
    };
  }, [path]);
  return live;
}
