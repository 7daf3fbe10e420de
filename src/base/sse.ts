// The text of server-sent events.

import { writeJson } from "./json/value.ts";

/** `data` must be one line. */
export const sseEvent = (data: string): string => `data: ${data}\n\n`;

export const eventText = (name: string | undefined, data: string): string =>
  name === undefined ? sseEvent(data) : `event: ${name}\n${sseEvent(data)}`;

export const jsonEvent = (value: unknown): string => sseEvent(writeJson(value));

export const KEEP_ALIVE_COMMENT = ": keep-alive\n\n";
