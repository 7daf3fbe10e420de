// The vectors of a running text, for when there is an embedding model.

import type { Embeddings } from "../../embeddings.ts";
import type { IndexEntry, MemoryIndex } from "../../search/index.ts";
import { matchVectors } from "../../search/semantic.ts";

const CONTEXT = 200;
const MAX_UNREAD = 4000;

export class TextVectors {
  readonly #embeddings: Embeddings;
  readonly #unrelated: number;
  #context = "";
  #unread = "";
  #vectors: Float32Array[] = [];

  /** `unrelated` is the cosine of unrelated texts. */
  constructor(embeddings: Embeddings, unrelated: number) {
    this.#embeddings = embeddings;
    this.#unrelated = unrelated;
  }

  add(text: string): void {
    this.#unread = `${this.#unread} ${text.slice(-MAX_UNREAD)}`.slice(-MAX_UNREAD).trim();
  }

  /** New text is embedded alone, which keeps a change of subject sharp, and after what came before it. */
  async read(): Promise<void> {
    if (this.#unread === "") return;
    const texts = new Set([this.#unread, `${this.#context} ${this.#unread}`.trim()]);
    this.#context = `${this.#context} ${this.#unread}`.slice(-CONTEXT);
    this.#unread = "";
    this.#vectors = (await this.#embeddings.promptly([...texts])) ?? [];
  }

  async similarity(index: MemoryIndex): Promise<(entry: IndexEntry) => number> {
    const each = await Promise.all(this.#vectors.map((vector) => matchVectors(index, vector, [], this.#unrelated)));
    return (entry) => each.reduce((best, { ofQuery }) => Math.max(best, ofQuery(entry)), 0);
  }
}
