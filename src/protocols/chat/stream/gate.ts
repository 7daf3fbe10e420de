// Reads a stream of chat chunks: checks each, assembles the completion, and filters what goes out.

import { documentOf } from "../../../base/json/read.ts";
import { type JsonObject, writeJson } from "../../../base/json/value.ts";
import type { ModelReply, StreamGate, StreamOptions } from "../../../base/protocol.ts";
import { upstreamFailed } from "../../../upstream/failure.ts";
import { checkEnvelope } from "../hidden-calls.ts";
import { Assembly } from "./assembly.ts";
import { type ChunkFilter, carriesCall, chunkOf, DONE, hasText } from "./chunk.ts";
import { GovernedFilter } from "./governed.ts";
import { OpenFilter } from "./open.ts";

export class ChatStreamGate implements StreamGate {
  done = false;
  hasText = false;
  relaysCalls = false;
  readonly #options: StreamOptions;
  readonly #assembly = new Assembly();
  readonly #filter: ChunkFilter;

  constructor(options: StreamOptions) {
    this.#options = options;
    this.#filter = options.governed ? new GovernedFilter(this.#assembly) : new OpenFilter(this.#assembly);
  }

  get owes(): boolean {
    return this.#filter.owes;
  }

  pass({ event, data }: { event?: string | undefined; data: string }): string {
    const text = data.trim();
    if (event === "ping" || text === "") return "";
    this.done = text === "[DONE]";
    if (this.done) return "";

    const { governed, read } = this.#options;
    const { value, document, verbatim } = read(text);
    if (governed) checkEnvelope(value, document, "delta");
    const chunk = chunkOf(value, verbatim && !text.includes("\n") ? text : writeJson(value));
    this.#assembly.add(value, text);
    this.relaysCalls ||= !governed && chunk.choices.some(carriesCall);
    this.hasText ||= hasText(chunk);
    return this.#filter.pass(chunk);
  }

  flush(): string {
    return this.#filter.flush();
  }

  end(): ModelReply {
    if (!this.#assembly.hasChoices) throw upstreamFailed("ended its stream with no completion");
    if (!this.done && !this.#assembly.allFinished) throw upstreamFailed("ended its stream before the completion did");
    const value = this.#assembly.completion();
    return { value, document: documentOf(value), verbatim: false, notes: this.#assembly.notes };
  }

  tail(fields: JsonObject, governed?: JsonObject): string {
    return this.#filter.tail(fields, governed) + DONE;
  }
}
