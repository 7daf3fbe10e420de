// The settings of limits and of retention.

import { type Static, type TInteger, type TNumber, Type } from "@sinclair/typebox";
import { Closed } from "../json/shape.ts";

const KIB = 1024;
const MIB = 1024 * KIB;

const count = (initial: number, description: string): TInteger =>
  Type.Integer({ minimum: 1, default: initial, description });
const span = (initial: number, description: string, maximum = 36_500): TNumber =>
  Type.Number({ exclusiveMinimum: 0, maximum, default: initial, description });

export const Limits = Closed(
  {
    body_bytes: count(32 * MIB, "Size of a request body, and of an upstream's reply."),
    body_seconds: span(60, "Time for a request body to arrive.", 86_400),
    in_flight_mb: Type.Optional(
      Type.Integer({
        minimum: 1,
        description: "Heap for requests in flight. Past it, the answer is 503. Default: half of Node's heap limit.",
      }),
    ),
    body_cache_mb: Type.Optional(
      Type.Integer({
        minimum: 1,
        description:
          "Memory for the tools and messages that agents resend, so that each is read once. Default: an eighth of Node's heap limit.",
      }),
    ),
    json_values: count(1_000_000, "Values in a request body, at any depth."),
    json_depth: count(128, "Nesting of any JSON that the gateway reads."),
    tools: count(512, "Tools in a request."),
    schema_bytes: count(256 * KIB, "Size of one tool's parameter schema."),
    calls: count(512, "Calls judged for one request."),
    argument_bytes: count(MIB, "Size of one call's arguments."),
    history_bytes: count(4 * MIB, "Size of `input.history`. Past it, the history is cut and counts as incomplete."),
    input_characters: count(32 * MIB, "Length of the rules' input, over all the calls of one request."),
    judge_ms: count(500, "Time to check one schema, or to run the rules on one call."),
    completion_seconds: span(3600, "Time for a whole completion, streamed or not.", 86_400),
    stream_idle_seconds: span(600, "Time for which an upstream's stream may send nothing, not even a comment.", 86_400),
    subscriptions: count(20_000, "Open subscriptions on one replica."),
    subscriptions_per_key: count(5000, "Open subscriptions of one key on one replica."),
    feed_characters: count(100_000, "Length of one feed to a subscription."),
    pending_pushes: count(
      1000,
      "Pushes waiting for a subscription's reader. Past it, matching waits, and a reader that stays behind is cut off.",
    ),
    pending_commits: count(20_000, "Requests waiting for the database. Past it, the answer is 503."),
  },
  { default: {} },
);
export type Limits = Static<typeof Limits>;

export const Retention = Closed(
  {
    receipt_days: span(90, "Arguments, input and reasons of receipts. Signed entries are kept for good."),
    hold_days: span(90, "Finished holds. A live hold is never erased."),
    event_days: span(7, "Approval events."),
    job_days: span(7, "Finished learning jobs."),
    history_days: span(30, "Chat history, and superseded memories."),
  },
  { default: {} },
);
export type Retention = Static<typeof Retention>;
