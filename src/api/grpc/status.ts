// Turns anything thrown into a gRPC status.

import { Metadata, type StatusObject, status } from "@grpc/grpc-js";
import type { Log } from "../../base/log.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { asCountersignError } from "../failure.ts";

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
