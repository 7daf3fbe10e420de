// What Hebbrix's SDK sends to the memory routes, and what it needs in their replies. A field that would narrow a
// scope or a result, such as `namespace`, is not listed, so it is refused like any unknown field.

import { Type } from "@sinclair/typebox";
import { AnyObject, OneOf } from "../base/json/shape.ts";
import type { JsonObject } from "../base/json/value.ts";

const ignored = { description: "Sent by Hebbrix's SDK. It has no effect." };
const inMetadata = { description: "Sent by Hebbrix's SDK. It is kept in `metadata`." };
const Flag = Type.Optional(Type.Boolean(ignored));
const Off = (why: string) => Type.Optional(Type.Literal(false, { expected: `false: ${why}` }));

export const WaitField = {
  wait_for_index: Type.Optional(
    Type.Boolean({ description: "A write is always searchable at once. With this field, the reply says so." }),
  ),
};
export const ChangeFields = { ...WaitField, importance: Type.Optional(Type.Number(ignored)) };

const SourceFields = {
  title: Type.Optional(Type.String(inMetadata)),
  tags: Type.Optional(Type.Array(Type.String(), inMetadata)),
  source: Type.Optional(Type.String(inMetadata)),
  source_reference: Type.Optional(Type.String(inMetadata)),
};

export const CreateFields = {
  ...ChangeFields,
  ...SourceFields,
  source_type: Type.Optional(Type.String(ignored)),
  async_dispatch: Flag,
  infer: Off("content is stored as it is, and only chat requests learn"),
};

export function metadataOf(given: JsonObject & { metadata?: JsonObject }): JsonObject | undefined {
  const sent = Object.entries(given).filter(([field]) => Object.hasOwn(SourceFields, field));
  return sent.length === 0 ? given.metadata : { ...Object.fromEntries(sent), ...given.metadata };
}

export const ListFields = { include_superseded: Off("a superseded memory is read by its id alone") };

export const SearchFields = {
  search_type: Type.Optional(
    OneOf(["hybrid"], { description: "Adds the fields that Hebbrix's SDK needs to the reply." }),
  ),
  filters: Type.Optional(AnyObject({ maxProperties: 0, expected: "empty: a search cannot be filtered" })),
  ...{ include_low_confidence: Flag, group_by_source: Flag, debug: Flag, fast: Flag },
};

export const WriteStatus = Type.Partial(
  Type.Object({
    searchable: Type.Literal(true),
    processing_status: Type.Literal("completed"),
    results: Type.Array(Type.Object({ id: Type.String() })),
  }),
).properties;

/** Without it, the SDK polls until it times out. */
export function writeStatus({ wait_for_index }: { wait_for_index?: boolean }, written: { id: string }[]): JsonObject {
  if (wait_for_index === undefined) return {};
  return { searchable: true, processing_status: "completed", results: written.map(({ id }) => ({ id })) };
}

export const SearchStatus = Type.Partial(
  Type.Object({
    safety_contract_version: Type.Literal("search-safety-v1"),
    no_match: Type.Boolean(),
    abstain_recommended: Type.Boolean({ description: "No facet has evidence." }),
    query_confidence: Type.Number({ description: "The best score. It is not a probability." }),
    evidence_ids: Type.Array(Type.String(), { description: "The ids of the results." }),
  }),
).properties;

/** Without it, the SDK discards the results and reports no match. */
export function searchStatus(results: { memory_id: string; score: number }[], grounding: string): JsonObject {
  return {
    safety_contract_version: "search-safety-v1",
    no_match: results.length === 0,
    abstain_recommended: grounding === "no_evidence",
    query_confidence: results[0]?.score ?? 0,
    evidence_ids: results.map(({ memory_id }) => memory_id),
  };
}
