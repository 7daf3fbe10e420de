// Hooks on the browser: its address, its clock and its keys.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";

export interface PageAddress {
  section: string;
  id: string | undefined;
  query: URLSearchParams;
}

/** Reads an address such as `#/holds/ID` or `#/receipts?verdict=ASK`. */
export function useRoute(): PageAddress {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const update = (): void => setHash(location.hash);
    const ended = new AbortController();
    addEventListener("hashchange", update, { signal: ended.signal });
    // A quick key can come before that event, and is meant for the new page.
    addEventListener("keydown", update, { capture: true, signal: ended.signal });
    return () => ended.abort();
  }, []);
  const [path = "", query] = hash.split("?");
  const [, section = "", id] = path.split("/");
  return { section, id: id || undefined, query: new URLSearchParams(query) };
}

export function useNow(): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  return now;
}

export const isInField = ({ target }: Event): boolean => (target as Element).matches("input, textarea, select");

/** Single keys, which do nothing while a field is being typed in. */
export function useShortcuts(actions: Record<string, () => void>): void {
  useLayoutEffect(() => {
    const press = (event: KeyboardEvent): void => {
      const action = actions[event.key];
      if (!action || isInField(event) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}
