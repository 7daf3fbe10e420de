// Runs events through a governed gate as the relay does, with no gateway.

import { createParser } from "eventsource-parser";
import { readPayload } from "../../src/upstream/reply.ts";

const PROVIDER = { limits: { json_depth: 64 }, redact: (text) => text };

/** Throws if an event is not named by its type, since clients would skip it. */
function parsed(stream) {
  const events = [];
  const onEvent = ({ event, data }) => {
    events.push(JSON.parse(data));
    if (events.at(-1).type !== event) throw new Error(`An event of the type ${events.at(-1).type} is named ${event}`);
  };
  const onError = (error) => {
    throw error;
  };
  createParser({ onEvent, onError }).feed(stream);
  if (stream !== "" && !stream.endsWith("\n\n")) throw new Error("The stream ends inside an event");
  return events;
}

/** An event is an object, or its data as text. */
export function runGate(Gate, events, options = {}) {
  const gate = new Gate({ governed: true, read: (data) => readPayload(data, PROVIDER), ...options });
  const texts = events.map((event) => gate.pass({ data: typeof event === "string" ? event : JSON.stringify(event) }));
  return {
    gate,
    /** What left at each event. */
    texts,
    live: parsed(texts.join("") + gate.flush()),
    tail: (governed, fields = {}) => parsed(gate.tail(fields, governed)),
  };
}
