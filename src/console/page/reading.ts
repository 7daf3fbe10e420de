// Keeps a value read from the gateway up to date.

import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { type Live, sleep } from "./live.ts";

export interface Reading<T> {
  value?: T | undefined;
  /** Of the latest attempt. An earlier value is kept. */
  error?: string;
}

interface Source<T> {
  /** `changed` has the holds that events have named since `earlier` was read. */
  read(earlier: T | undefined, changed: ReadonlySet<string>): Promise<T>;
  /** Without it, the value is read once. */
  live?: Pick<Live, "listen">;
  /** Whether a change to this hold calls for another read. Default: yes. */
  concerns?(id: string, value: T): boolean;
  /** Holds the last value, for a page that comes back to the same subject. */
  kept?: { subject?: string; value?: T | undefined };
}

/** However many events come, reads run one at a time and this far apart. */
const PAUSE_MS = 300;
const MAX_CHANGED = 1000;

/** Starts afresh when `subject` changes, and never gives the value of another subject. */
export function useReading<T>(subject: string, { read, live, concerns, kept }: Source<T>): Reading<T> {
  const first = kept?.subject === subject ? kept.value : undefined;
  const [state, setState] = useState<Reading<T> & { subject: string }>({ subject, value: first });

  useEffect(() => {
    let value = first;
    let changed = new Set<string>();
    let [due, running, ended] = [false, false, false];

    const refresh = async (id?: string): Promise<void> => {
      if (id && value && concerns && !concerns(id, value)) return;
      if (id && changed.size < MAX_CHANGED) changed.add(id);
      due = true;
      if (running) return;
      for (running = true; due && !ended; await sleep(PAUSE_MS)) {
        const named = changed;
        [due, changed] = [false, new Set()];
        let error: string | undefined;
        try {
          value = await read(value, named);
        } catch (thrown) {
          error = messageOf(thrown);
        }
        if (ended) break;
        if (kept) Object.assign(kept, { subject, value });
        setState({ subject, value, error });
      }
      running = false;
    };

    void refresh();
    const forget = live?.listen(refresh);
    return () => {
      ended = true;
      forget?.();
    };
  }, [subject]);

  return state.subject === subject ? state : {};
}
