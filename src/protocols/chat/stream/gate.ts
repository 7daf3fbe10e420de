// What decides which part of a stream goes out now, and which waits for its end.

import type { JsonObject } from "../../../base/json/value.ts";
import type { Chunk } from "./chunk.ts";

export interface TailOptions {
  /** Top-level fields for the finish chunk. */
  extras: JsonObject;
  /** For a governed stream, the completion as it may leave. Without it no call does. */
  completion?: JsonObject;
}

export interface Gate {
  /** Whether something that the reader is waiting for is kept back. */
  readonly owes: boolean;
  /** The SSE text to write now. */
  pass(chunk: Chunk): string;
  /** Whatever is kept back and may leave unjudged. */
  flush(): string;
  /** The rest, up to `[DONE]`. */
  tail(options: TailOptions): string;
}
