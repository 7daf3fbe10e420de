import { type Static, Type } from "@sinclair/typebox";
import { Closed } from "../json/shape.ts";

export const MemorySettings = Closed(
  { embedding_model: Type.Optional(Type.String()), extraction_model: Type.Optional(Type.String()) },
  { default: {} },
);
export type MemorySettings = Static<typeof MemorySettings>;
