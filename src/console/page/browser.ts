// Hooks on the browser: its address and its keys.

import { useLayoutEffect, useState } from "preact/hooks";

export interface PageAddress {
  section: string;
  id: string | undefined;
  query: URLSearchParams;
}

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
  return readAddress(hash);
}

/** Reads an address such as `#/holds/ID` or `#/receipts?verdict=ASK`. */
export function readAddress(hash: string): PageAddress {
  const [path = "", query] = hash.split(/\?(.*)/);
  // Mail and chat programs add parameters of their own, some of them with no question mark.
  const [, section = "", id] = path.replace(/&.*/, "").split("/");
  return { section, id: id || undefined, query: new URLSearchParams(query) };
}

/** Empty values are left out. */
export function addressOf(section: string, id?: string, query: URLSearchParams | Record<string, string> = {}): string {
  const search = String(new URLSearchParams([...new URLSearchParams(query)].filter(([, value]) => value)));
  return `#/${section}${id ? `/${id}` : ""}${search && `?${search}`}`;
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
