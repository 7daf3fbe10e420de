// An ungoverned stream: every chunk leaves as it came and in order. The finish waits only to carry the extras.

import { withFields } from "../../../base/json/members.ts";
import type { JsonObject } from "../../../base/json/value.ts";
import { sseEvent } from "../../../base/sse.ts";
import type { Assembly } from "./assembly.ts";
import type { ChunkFilter } from "./chunk.ts";
import { type Chunk, chunkEvent } from "./chunk.ts";

export class OpenFilter implements ChunkFilter {
  readonly #assembly: Assembly;
  #finish: Chunk | undefined;
  #after = "";

  constructor(assembly: Assembly) {
    this.#assembly = assembly;
  }

  get owes(): boolean {
    return this.#finish?.speaks ?? false;
  }

  pass(chunk: Chunk): string {
    if (this.#finish && !chunk.speaks) {
      this.#after += sseEvent(chunk.text);
      return "";
    }
    const earlier = this.flush();
    if (!chunk.finishes) return earlier + sseEvent(chunk.text);
    this.#finish = chunk;
    return earlier;
  }

  flush(): string {
    if (!this.#finish) return "";
    const text = sseEvent(this.#finish.text) + this.#after;
    this.#finish = undefined;
    this.#after = "";
    return text;
  }

  tail(extras: JsonObject): string {
    if (this.#finish) return sseEvent(withFields(this.#finish.text, extras)) + this.#after;
    if (Object.keys(extras).length === 0) return "";
    return chunkEvent(this.#assembly.header, [{ index: 0, delta: {}, finish_reason: null }], extras);
  }
}
