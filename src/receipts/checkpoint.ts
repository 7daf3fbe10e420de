// The lines of an export, and the signed checkpoint that ends it.

import { createHash } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import { Closed, Nullable } from "../json/shape.ts";

export const CHECKPOINT_TYPE = "countersign-checkpoint+jwt";
export const EXPORT_TYPE = "application/x-ndjson";

/** A bundle is sent again once this many others were used after it, so a reader never has to keep more. */
export const BUNDLES_KEPT = 4;

export const ExportLine = Type.Union([
  Closed({ type: Type.Literal("export"), version: Type.Literal(1), tenant: Type.String(), entries: Type.Integer() }),
  Closed({ type: Type.Literal("bundle"), digest: Type.String(), archive_base64: Type.String() }),
  Closed({
    type: Type.Literal("entry"),
    jws: Type.String(),
    details: Nullable(Type.String()),
    input: Nullable(Type.String()),
  }),
  Closed({ type: Type.Literal("checkpoint"), jws: Type.String() }),
]);
export type ExportLine = Static<typeof ExportLine>;
export type EntryLine = Extract<ExportLine, { type: "entry" }>;

/** The last entry of a chain. */
export interface Head {
  chain: string;
  seq: number;
  /** Of its JWS. */
  digest: string;
}

export interface Checkpoint {
  tenant: string;
  /** Every entry committed before this second is in the export. */
  iat: number;
  heads: Head[];
  /** Of every line before the checkpoint, so it also covers the texts that no entry signs. */
  content_digest: string;
}

export class ContentDigest {
  readonly #hash = createHash("sha256");

  add(line: string): void {
    this.#hash.update(line).update("\n");
  }

  get value(): string {
    return `sha256:${this.#hash.copy().digest("hex")}`;
  }
}
