// Translates between the messages and statuses of schemas/subscribe.proto and the gateway's own shapes and errors.

import { Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { shapeReader } from "../../base/json/shape.ts";
import type { Log } from "../../base/log.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { KINDS } from "../../memory/memory.ts";
import { type Push, SubscribeRequest } from "../../memory/subscribe/shapes.ts";
import { asCountersignError } from "../failure.ts";

/** As decoded: a field that was not sent is absent, and 64-bit numbers are decimal text. */
export interface StreamRequest {
  entity_id?: string;
  kind_filter?: number[];
  confidence_threshold?: number;
  time_scope_us?: string;
  tenant_id?: string;
  text?: string;
  close?: boolean;
  collection_id?: string;
  agent_id?: string;
}

export interface UnaryRequest {
  subscription_id?: string;
  text?: string;
  tenant_id?: string;
}

const requests = shapeReader(SubscribeRequest);

/** The fields that open a subscription. In proto3, an empty value is no value. */
export function openingFields(request: StreamRequest): Record<string, unknown> {
  const { kind_filter: kinds, confidence_threshold: threshold } = request;
  const fields = {
    entity_id: request.entity_id || undefined,
    agent_id: request.agent_id || undefined,
    collection_id: request.collection_id || undefined,
    tenant_id: request.tenant_id || undefined,
    kind_filter: kinds?.length ? kinds.map((kind) => KINDS[kind - 1] ?? String(kind)) : undefined,
    // A 32-bit float makes 0.6 into 0.60000002.
    confidence_threshold: threshold === undefined ? undefined : Number(threshold.toPrecision(6)),
    time_scope_us: Number(request.time_scope_us ?? 0) || undefined,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

export const readOpening = (request: StreamRequest): SubscribeRequest => requests.parse(openingFields(request));

export function pushMessage({ memory, ...push }: Push): object {
  const created_at = Date.parse(memory.created_at) * 1000;
  return {
    ...push,
    memory: {
      memory_id: Buffer.from(memory.memory_id.slice(-32), "hex"),
      // Other languages refuse a message with a lone surrogate.
      content: memory.content.toWellFormed(),
      importance: 0.5,
      context: {},
      entity_id: memory.entity_id,
      created_at,
      updated_at: created_at,
      kind: KINDS.indexOf(memory.kind) + 1,
    },
  };
}

const BY_HTTP_STATUS: Record<number, status> = {
  401: status.UNAUTHENTICATED,
  403: status.PERMISSION_DENIED,
  404: status.NOT_FOUND,
  413: status.RESOURCE_EXHAUSTED,
  422: status.INVALID_ARGUMENT,
  429: status.RESOURCE_EXHAUSTED,
  503: status.UNAVAILABLE,
};

/** The gateway's own code travels in the trailer `countersign-code`. */
export function statusOf({ settings, log }: { settings: Settings; log: Log }, thrown: unknown): StatusObject {
  const error = asCountersignError(thrown, settings.limits);
  if (error !== thrown) log.error({ err: error }, "a gRPC call failed");
  const metadata = new Metadata();
  metadata.set("countersign-code", error.code);
  return { code: BY_HTTP_STATUS[error.status] ?? status.INTERNAL, details: error.message.toWellFormed(), metadata };
}
