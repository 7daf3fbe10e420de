// An ungoverned stream: every chunk leaves as it came and in order. The finish waits only to carry the extras.

import { withFields } from "../../../base/json/members.ts";
import type { Assembly } from "./assembly.ts";
import { type Chunk, chunkEvent, event } from "./chunk.ts";
import type { Gate, TailOptions } from "./gate.ts";

export class OpenGate implements Gate {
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
      this.#after += event(chunk.text);
      return "";
    }
    const earlier = this.flush();
    if (!chunk.finishes) return earlier + event(chunk.text);
    this.#finish = chunk;
    return earlier;
  }

  flush(): string {
    if (!this.#finish) return "";
    const text = event(this.#finish.text) + this.#after;
    this.#finish = undefined;
    this.#after = "";
    return text;
  }

  tail({ extras }: TailOptions): string {
    if (this.#finish) return event(withFields(this.#finish.text, extras)) + this.#after;
    if (Object.keys(extras).length === 0) return "";
    return chunkEvent(this.#assembly.header, [{ index: 0, delta: {}, finish_reason: null }], extras);
  }
}
