// What ranking knows of each memory besides its terms. Columns by slot, because a query reads them by the ten thousand.

import type { Memory } from "../memory.ts";
import { tellsTime } from "../text/dates.ts";
import { termsOf } from "../text/terms.ts";

/** In place of a slot, a session or a speaker. */
export const NONE = -1;
export const ASKS = 1;
export const TELLS_TIME = 2;

const SPEAKER = /^(?:\[[^\]]{1,40}\] )?([^:,.!?\n]{1,30}): /;

export class Turns {
  /** Terms, with repeats. */
  readonly length: number[] = [];
  readonly time: number[] = [];
  readonly marks: number[] = [];
  readonly session: number[] = [];
  /** The slots of the turns before and after it in its session. */
  readonly previous: number[] = [];
  readonly next: number[] = [];
  /** From a leading "Name:". */
  readonly speaker: number[] = [];
  /** By session. */
  readonly last: number[] = [];
  readonly years: number[] = [];
  /** The numbers of sessions and speakers. A session's name has a line break, and a term has none. */
  readonly #numbers = new Map<string, number>();

  get bytes(): number {
    return 70 * this.length.length + 150 * this.#numbers.size;
  }

  speakerNamed(term: string): number | undefined {
    return this.#numbers.get(term);
  }

  append({ content, kind, user_id, session_id, occurred_at }: Memory, length: number): void {
    const slot = this.length.push(length) - 1;
    this.time.push(occurred_at);
    const year = new Date(occurred_at).getUTCFullYear();
    if (!this.years.includes(year)) this.years.push(year);
    this.marks.push((/[?？]/.test(content) ? ASKS : 0) | (tellsTime(content) ? TELLS_TIME : 0));
    const [name] = termsOf(SPEAKER.exec(content)?.[1] ?? "");
    this.speaker.push(name === undefined ? NONE : this.#numberOf(name, this.#numbers.size));

    // Only episodes are turns of a conversation. A learned fact stands alone.
    const alone = kind !== "episode" || session_id === null;
    const session = alone ? NONE : this.#numberOf(`${user_id ?? ""}\n${session_id}`, this.last.length);
    const previous = alone ? NONE : (this.last[session] ?? NONE);
    this.session.push(session);
    this.previous.push(previous);
    this.next.push(NONE);
    if (previous !== NONE) this.next[previous] = slot;
    if (!alone) this.last[session] = slot;
  }

  /** The turns on either side become neighbours. */
  unlink(slot: number): void {
    const [session = NONE, previous = NONE, next = NONE] = [this.session[slot], this.previous[slot], this.next[slot]];
    if (previous !== NONE) this.next[previous] = next;
    if (next !== NONE) this.previous[next] = previous;
    else if (session !== NONE) this.last[session] = previous;
  }

  #numberOf(name: string, unused: number): number {
    if (!this.#numbers.has(name)) this.#numbers.set(name, unused);
    return this.#numbers.get(name) ?? unused;
  }
}
