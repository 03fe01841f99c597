import { useLayoutEffect, useState } from "preact/hooks";

/** Builds an escaped path, as in `pathOf("stacks", cluster, namespace, name)`. */
export const pathOf = (...steps: (string | undefined)[]): string =>
  `/${steps.map((step = "") => encodeURIComponent(step)).join("/")}`;

export function go(address: string, how: "pushState" | "replaceState" = "pushState"): void {
  history[how](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function useAddress(): URL {
  const [address, setAddress] = useState(location.href);
  // A plain effect runs only after the next paint, and would miss a link that is followed before it.
  useLayoutEffect(() => {
    const update = (): void => setAddress(location.href);
    addEventListener("popstate", update);
    return () => removeEventListener("popstate", update);
  }, []);
  return new URL(address);
}

/** A value that lives in the address's query, so that a filtered view can be shared too. */
export function useQuery(name: string): [string, (value: string) => void] {
  const address = useAddress();
  const set = (value: string): void => {
    const next = new URL(location.href);
    if (value) next.searchParams.set(name, value);
    else next.searchParams.delete(name);
    go(next.href, "replaceState");
  };
  return [address.searchParams.get(name) ?? "", set];
}

/** Follows a plain click on one of our links without loading the page again. */
export function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a");
  if (
    link?.origin !== location.origin ||
    link.hash ||
    event.button !== 0 ||
    event.ctrlKey ||
    event.metaKey ||
    event.shiftKey
  )
    return;
  event.preventDefault();
  go(link.href);
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}
