// Vectors from the upstream's embeddings route. They are optional: without them, retrieval goes on by words.

import { and, eq, gt, isNull, lt, or } from "drizzle-orm";
import type { Log } from "../base/log.ts";
import type { MemorySettings } from "../base/settings/memory.ts";
import type { Db } from "../store/database.ts";
import { memories } from "../store/schema/memory.ts";
import type { Upstream } from "../upstream/upstream.ts";
import { unitVector } from "./search/semantic.ts";
import type { MemoryChangeLog } from "./state/changes.ts";
import { encodeVector, type MemoryRow, scopeOf } from "./state/rows.ts";

const BATCH = 64;
const MAX_CHARACTERS = 6000;
const BACKGROUND_MS = 60_000;
/** After a timeout, requests do not wait for the route again for this long. */
const COOLDOWN_MS = 5000;

interface Deps {
  db: Db;
  changes: MemoryChangeLog;
  upstream: Upstream;
  settings: MemorySettings;
  log: Log;
  stopping: AbortSignal;
}

class TooSlow extends Error {}

const isRefusal = (error: unknown): boolean => [400, 413, 422].includes((error as { status: number }).status);

export class Embeddings {
  readonly #deps: Deps;
  #cooldownUntil = 0;
  #failing = false;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  /** For a request that is waiting. Undefined when there is no model, or it fails or is slow. */
  async promptly(texts: string[]): Promise<Float32Array[] | undefined> {
    const { settings, log } = this.#deps;
    if (settings.embedding_model === undefined || performance.now() < this.#cooldownUntil) return undefined;
    try {
      const vectors = await this.#ask(texts, settings.embedding_timeout_ms);
      this.#failing = false;
      return vectors;
    } catch (err) {
      if (err instanceof TooSlow) this.#cooldownUntil = performance.now() + COOLDOWN_MS;
      if (!this.#failing) log.warn({ err }, "embeddings are failing; retrieval goes on by words");
      this.#failing = true;
      return undefined;
    }
  }

  /** Gives a few new rows their vectors before they are written. The rest are left to `backfill`. */
  async attach(rows: MemoryRow[]): Promise<void> {
    if (rows.length === 0 || rows.length > BATCH) return;
    const vectors = await this.promptly(rows.map(({ content }) => content ?? ""));
    for (const [at, row] of rows.entries()) if (vectors) Object.assign(row, this.#columns(vectors[at]));
  }

  /** Embeds some memories that have no vector from the configured model. Answers whether more may be left. */
  async backfill(): Promise<boolean> {
    const { db, changes, settings } = this.#deps;
    const model = settings.embedding_model ?? "";
    // Two ranges use the index, where `<>` would read the table.
    const stale = or(lt(memories.embedding_model, model), gt(memories.embedding_model, model));
    const rows = await db
      .select()
      .from(memories)
      .where(and(stale, isNull(memories.retired_at)))
      .limit(BATCH);
    if (rows.length === 0) return false;
    const vectors = await this.#askInHalves(rows.map(({ content }) => content ?? ""));
    await changes.commit(async (tx, log) => {
      for (const [at, row] of rows.entries()) {
        const current = and(eq(memories.id, row.id), isNull(memories.retired_at));
        const { rowCount } = await tx.update(memories).set(this.#columns(vectors[at])).where(current);
        if (rowCount) log.push({ type: "vectors", scope: scopeOf(row), ids: [row.id] });
      }
    });
    return true;
  }

  #columns(vector: Float32Array | undefined): Pick<MemoryRow, "embedding" | "embedding_model"> {
    const embedding_model = this.#deps.settings.embedding_model ?? "";
    return { embedding_model, embedding: vector ? encodeVector(vector) : null };
  }

  /** One text that the model refuses must not hold up the others. */
  async #askInHalves(texts: string[]): Promise<(Float32Array | undefined)[]> {
    try {
      return await this.#ask(texts, BACKGROUND_MS, this.#deps.stopping);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (texts.length === 1) {
        // If the model refuses this too, the fault is not the text's.
        await this.#ask(["memory"], BACKGROUND_MS, this.#deps.stopping);
        return [undefined];
      }
      const half = texts.length >> 1;
      return [...(await this.#askInHalves(texts.slice(0, half))), ...(await this.#askInHalves(texts.slice(half)))];
    }
  }

  async #ask(texts: string[], milliseconds: number, stop?: AbortSignal): Promise<Float32Array[]> {
    const { client, model } = await this.#deps.upstream.client(this.#deps.settings.embedding_model ?? "");
    const input = texts.map((text) => text.slice(0, MAX_CHARACTERS).toWellFormed());
    const timeout = AbortSignal.timeout(milliseconds);
    const signal = stop ? AbortSignal.any([timeout, stop]) : timeout;
    const { data } = await client.embeddings
      // Not every server knows base64, which the client would otherwise ask for and assume.
      .create({ model, input, encoding_format: "float" }, { signal })
      .catch((error) => Promise.reject(timeout.aborted ? new TooSlow(`No vectors in ${milliseconds} ms.`) : error));
    const vectors = data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => unitVector(embedding));
    const sound = vectors.every((vector) => vector.length > 0 && vector.every(Number.isFinite));
    if (vectors.length !== texts.length || !sound)
      throw new Error("The embeddings route gave no vector for each text.");
    return vectors;
  }
}
