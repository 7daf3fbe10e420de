// The memory stage: what enters the prompt, and what the reply says of it.

import type { ChatRequest } from "../contract/requests.ts";
import type { JsonObject } from "../json/value.ts";
import type { Row } from "../store/insert.ts";
import type { Answer } from "../upstream/answer.ts";
import type { Exchange, Scope } from "./exchange.ts";

export type RecallParts = object;

export interface Recalled {
  /** Set when the messages to send are not the caller's own. */
  messages: unknown[] | undefined;
  /** The texts that entered the prompt. */
  memories: string[];
  finish(answer: Answer): Remembered;
}

export interface Remembered {
  /** For the top level of the reply. */
  fields: { memory_context: JsonObject };
  /** They commit with the receipts. */
  rows: Row[];
  committed?(): void;
}

export async function recall(
  _parts: RecallParts,
  _exchange: Exchange,
  _scope: Scope,
  _request: ChatRequest,
): Promise<Recalled> {
  return { messages: undefined, memories: [], finish: () => ({ fields: { memory_context: {} }, rows: [] }) };
}
