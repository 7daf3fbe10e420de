// The lines of an export, and the signed checkpoint that ends it.

import { createHash } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import { Closed, Nullable } from "../base/json/shape.ts";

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
const Head = Closed({ chain: Type.String(), seq: Type.Integer(), digest: Type.String({ description: "Of its JWS." }) });
export type Head = Static<typeof Head>;

export const Checkpoint = Closed(
  {
    tenant: Type.String(),
    iat: Type.Integer({ description: "Every entry committed before this second is in the export." }),
    heads: Type.Array(Head, { description: "The last entry of each chain." }),
    content_digest: Type.String({
      description: "Of every line before the checkpoint, so it also covers the texts that no entry signs.",
    }),
  },
  { description: `The payload of a JWS of \`typ\` \`${CHECKPOINT_TYPE}\`.` },
);
export type Checkpoint = Static<typeof Checkpoint>;

export class ContentDigest {
  readonly #hash = createHash("sha256");

  add(line: string): void {
    this.#hash.update(line).update("\n");
  }

  get value(): string {
    return `sha256:${this.#hash.copy().digest("hex")}`;
  }
}
