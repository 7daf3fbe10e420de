// What a list keeps while the reader is on another page, so that Back finds it as it was left.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const kept = new WeakMap<object, Map<string, object>>();

/** One object for each name, for as long as `session` lasts. */
export function keptIn<T extends object>(session: object, name: string, initial: T): T {
  const named = kept.get(session) ?? new Map<string, object>();
  kept.set(session, named.set(name, named.get(name) ?? initial));
  return named.get(name) as T;
}

export interface Scroll {
  subject?: string;
  top?: number;
}

/** For an element that scrolls. It starts at the top for a new `subject`, and is put back whenever it is `shown` again. */
export function useScroll<T extends HTMLElement>(scroll: Scroll, subject: string, shown: boolean): RefObject<T | null> {
  const ref = useRef<T>(null);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    if (scroll.subject !== subject) Object.assign(scroll, { subject, top: 0 });
    if (shown) element.scrollTop = scroll.top ?? 0;
    const note = (): void => {
      if (element.clientHeight > 0) scroll.top = element.scrollTop;
    };
    const ended = new AbortController();
    // A click can follow a scroll before the browser has reported it.
    for (const type of ["scroll", "click"]) element.addEventListener(type, note, { signal: ended.signal });
    return () => ended.abort();
  }, [subject, shown]);
  return ref;
}
