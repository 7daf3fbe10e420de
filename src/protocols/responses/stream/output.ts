// The items of a governed stream so far, whichever event told of them, and the one output that they amount to.

import { isText } from "../../../base/json/lenient.ts";
import type { JsonObject } from "../../../base/json/value.ts";
import { isReasoning } from "../items.ts";
import { type ResponseEvent, STREAMED_ARGUMENTS } from "./events.ts";

export interface StreamedItem {
  /** As last reported. */
  item: JsonObject;
  isCall: boolean;
  /** The provider has reported it whole. */
  done: boolean;
  /** The reader's `output_index`. Set once its events leave. */
  index?: number;
  /** The events of reasoning that waits to learn what follows it. */
  kept: ResponseEvent[];
  /** Its text or arguments so far, in case it is never reported whole. */
  text: string;
}

const differ = (a: unknown, b: unknown): boolean => isText(a) && isText(b) && a !== b;

const isOpenMessage = ({ item, done }: StreamedItem): boolean => item.type === "message" && !done;

function unfinished({ item, text, isCall }: StreamedItem): JsonObject {
  const [, field] = STREAMED_ARGUMENTS.get(item.type) ?? [];
  if (isCall) return { ...item, ...(field && text !== "" && { [field]: text }), status: "incomplete" };
  if (item.type !== "message" || text === "") return item;
  return { ...item, content: [{ type: "output_text", text, annotations: [] }] };
}

export class StreamedOutput {
  /** In the order of their first events. */
  readonly entries: StreamedItem[] = [];
  readonly #byId = new Map<unknown, StreamedItem>();
  readonly #byPosition = new Map<unknown, StreamedItem>();

  /** `position` is the provider's `output_index`. */
  add(item: JsonObject, isCall: boolean, position: unknown): StreamedItem {
    const entry: StreamedItem = { item, isCall, done: false, kept: [], text: "" };
    this.entries.push(entry);
    if (isText(item.id)) this.#byId.set(item.id, entry);
    if (position != null) this.#byPosition.set(position, entry);
    return entry;
  }

  /** The latest item, if it is a message that is still being written. */
  get openMessage(): StreamedItem | undefined {
    const latest = this.entries.at(-1);
    return latest && isOpenMessage(latest) ? latest : undefined;
  }

  /** Some providers give every item one index or one id, and some give an item a new id in each event. */
  find(id: unknown, position: unknown): StreamedItem | undefined {
    const placed = this.#byPosition.get(position);
    return placed && !differ(placed.item.id, id) ? placed : (this.#byId.get(id) ?? placed);
  }

  /** The entry of which `item` is a later report. A call is never taken for an item that is no call. */
  continuedBy(item: JsonObject, isCall: boolean, position: unknown): StreamedItem | undefined {
    const entry = this.find(item.id, position);
    if (!entry || entry.isCall !== isCall || entry.item.type !== item.type) return undefined;
    return entry.done && differ(entry.item.call_id, item.call_id) ? undefined : entry;
  }

  /**
   * Each entry once, as the final snapshot has it, with the items that only the snapshot has. Those that the reader
   * already has come first, in the reader's order.
   */
  finish(snapshot: JsonObject[], isCall: (item: JsonObject) => boolean): StreamedItem[] {
    const byCallId = new Map(this.entries.filter(({ item }) => isText(item.call_id)).map((e) => [e.item.call_id, e]));
    const unnamed = this.entries.find((entry) => isOpenMessage(entry) && !isText(entry.item.id));
    const matched = new Set<StreamedItem>();
    const before = new Map<StreamedItem | undefined, StreamedItem[]>();
    let unplaced: StreamedItem[] = [];
    for (const [position, item] of snapshot.entries()) {
      const calls = isCall(item);
      const fits = (entry: StreamedItem | undefined): entry is StreamedItem =>
        entry !== undefined && !matched.has(entry) && entry.isCall === calls && entry.item.type === item.type;
      const candidates = [this.#byId.get(item.id), byCallId.get(item.call_id), this.#byPosition.get(position), unnamed];
      const entry = candidates.find(fits);
      if (!entry) {
        unplaced.push({ item, isCall: calls, done: true, kept: [], text: "" });
        continue;
      }
      Object.assign(entry, { item, done: true });
      matched.add(entry);
      // Nothing but its own reasoning can be put before an item that the reader has.
      const split = entry.index === undefined ? 0 : unplaced.findLastIndex((each) => !isReasoning(each.item)) + 1;
      before.set(entry, unplaced.slice(split));
      unplaced = unplaced.slice(0, split);
    }
    for (const entry of this.entries) if (!entry.done) entry.item = unfinished(entry);
    const place = ({ index }: StreamedItem): number => index ?? this.entries.length;
    const known = this.entries.toSorted((a, b) => place(a) - place(b));
    return [...known.flatMap((entry) => [...(before.get(entry) ?? []), entry]), ...unplaced];
  }
}
