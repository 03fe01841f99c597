import { useEffect, useState } from "preact/hooks";

const POLL_MS = 1500;
const TOKEN = "wakeline-token";

/** Moves the token out of the address, so that what the address bar shows can be shared. */
export function keepToken(): void {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (!token) return;
  localStorage.setItem(TOKEN, token);
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
}

export class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Gives the answer's text, which is quicker to compare than what it parses to. */
export async function ask(path: string, order?: object): Promise<string> {
  const headers = { authorization: `Bearer ${localStorage.getItem(TOKEN)}` };
  const request = { headers, method: order ? "POST" : "GET", body: order && JSON.stringify(order) };
  const response = await fetch(`/api${path}`, request).catch(() => {
    throw new Refused(0, "wakeline ui does not answer. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Refused(response.status, (await response.json()).error);
  return response.text();
}

/** After an error, `data` is what was last seen, and may no longer be true. */
export type Live<T> = { data?: T; error?: Refused };

/** Asks again and again while the tab is visible. */
export function useLive<T>(path: string): Live<T> {
  const [live, setLive] = useState<Live<T>>({});
  useEffect(() => {
    let [isOver, shown] = [false, ""];
    const look = async (): Promise<void> => {
      try {
        const text = await ask(path);
        if (text !== shown) setLive({ data: JSON.parse(text) });
        shown = text;
      } catch (caught) {
        const error = caught as Refused;
        shown = "";
        setLive(({ data }) => ({ data: error.status === 404 ? undefined : data, error }));
      }
    };
    const loop = async (): Promise<void> => {
      for (let isFirst = true; !isOver; isFirst = false) {
        if (isFirst || !document.hidden) await look();
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    };
    void loop();
    return () => {
      isOver = true;
    };
  }, [path]);
  return live;
}
