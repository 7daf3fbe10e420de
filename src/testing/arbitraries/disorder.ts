// What a faulty provider or proxy does to the events of a stream, whichever protocol they are in.

import fc, { type Arbitrary } from "fast-check";
import { isObject, type JsonObject } from "../../base/json/value.ts";

/** `from` and `to` are positions, which wrap round. */
export interface Disturbance {
  does: keyof typeof DISTURBANCES;
  from: number;
  to: number;
}

/** The members in which an event repeats, or announces, a whole reply or a whole part of one. */
const SNAPSHOTS = ["response", "message", "item", "content_block", "delta", "choices"];

const DISTURBANCES = {
  drop: (events, from) => events.toSpliced(from, 1),
  repeat: (events, from, to) => events.toSpliced(to, 0, events[from] as JsonObject),
  move: (events, from, to) => events.toSpliced(from, 1).toSpliced(to, 0, events[from] as JsonObject),
  "keep only": (events, from) => events.filter((_, at) => at === from || at === 0 || at === events.length - 1),
  "stop short": (events, from) => events.slice(0, from + 1),
  /** One event takes the place in the reply that another is about. */
  renumber(events, from, to) {
    const { index, output_index, item_id } = events[from] as JsonObject;
    return events.with(to, { ...events[to], ...JSON.parse(JSON.stringify({ index, output_index, item_id })) });
  },
  /** One event also carries what another does. A bare string is not copied, since nothing would tell it from text. */
  "copy a snapshot"(events, from, to) {
    const copied = Object.entries(events[from] as JsonObject).filter(
      ([key, value]) => SNAPSHOTS.includes(key) && typeof value === "object",
    );
    return events.with(to, { ...events[to], ...Object.fromEntries(copied) });
  },
  /** The first event already has all that the model is going to write. */
  "open with the whole"(events, _from, _to, whole) {
    const [first = {}] = events;
    const key = SNAPSHOTS.find((each) => isObject(first[each]));
    return events.with(0, key ? { ...first, [key]: whole } : { ...first, ...whole });
  },
} satisfies Record<string, (events: JsonObject[], from: number, to: number, whole: JsonObject) => JsonObject[]>;

export function disturbances(): Arbitrary<Disturbance[]> {
  const does = fc.constantFrom(...(Object.keys(DISTURBANCES) as Disturbance["does"][]));
  const place = fc.noBias(fc.nat(1000));
  return fc.array(fc.record({ does, from: place, to: place }), { maxLength: 3 });
}

/** `whole` is the reply that the events amount to. */
export function disturbed(events: JsonObject[], whole: JsonObject, steps: Disturbance[]): JsonObject[] {
  return steps.reduce(
    (now, { does, from, to }) =>
      now.length === 0 ? now : DISTURBANCES[does](now, from % now.length, to % now.length, whole),
    events,
  );
}
