// What the rules are given. The shape is closed, so that a build can refuse a path that does not exist.

import { type Static, Type } from "@sinclair/typebox";
import { AnyObject, Closed, MapOf, Name, Nullable, OneOf } from "../base/json/shape.ts";
import { Effect, UserMessages } from "../base/settings/profiles.ts";
import { Outcomes } from "../base/verdict.ts";
import { Parsed } from "./parsed.ts";

export const DOUBT_CODES = [
  "unbound_tool",
  "argument_mismatch",
  "policy_not_found",
  "target_mismatch",
  "context_invalid",
  "number_inexact",
  "completion_unverified",
  "transcript_incomplete",
  "retry_after_denial",
  "parse_incomplete",
  "calls_hidden",
  "tool_changed",
  "advice_error",
  "arguments_invalid",
  "selection_violated",
  "completion_incomplete",
  "completion_filtered",
  "frozen",
] as const;
export type DoubtCode = (typeof DOUBT_CODES)[number];

const text = Type.String();
const textOrNull = Nullable(text);

export const InputBinding = Closed({
  source: OneOf(["request", "profile"], { description: "Who chose the binding: the caller or the operator." }),
  policy_key: text,
  action_key: text,
  context: AnyObject(),
  target_argument: textOrNull,
  fixed_arguments: AnyObject(),
  verdict: Nullable(OneOf(["act", "ask", "block"]), { description: "Set by profiles only." }),
  effect: Type.Optional(Effect),
  targets: Type.Optional(Type.Array(text, { description: "Present with `effect`." })),
});
export type InputBinding = Static<typeof InputBinding>;

export const Action = Closed({
  target: Type.Unknown({ description: 'The value that the target argument must have. `"*"` accepts any, or none.' }),
  description: Type.String({ default: "", maxLength: 2000 }),
  risk_tier: OneOf(["low", "medium", "high", "critical"], { default: "high" }),
  autonomy_allowed: Type.Boolean({ default: false }),
  minimum_evaluated: Type.Integer({ minimum: 0, maximum: 200, default: 20 }),
  minimum_success_lower_bound: Type.Number({ minimum: 0, maximum: 1, default: 0.8 }),
  tools: Type.Optional(Type.Array(Name(), { description: "The tools that can bind to it. Default: any." })),
});
export type Action = Static<typeof Action>;

export const Origin = OneOf(["user", "system", "tool", "memory"]);
export type Origin = Static<typeof Origin>;

export const Source = Closed({
  argument: Type.String({ description: "The top-level argument that the value is in." }),
  value: text,
  kind: OneOf(["target", "link", "other", "untraced"], {
    description:
      "A value in one of the binding's targets, a link or address in another argument, or neither. Only the guard is given `untraced`, in place of values that are too many to trace.",
  }),
  origins: Type.Array(Origin),
  tools: Type.Array(text, { description: "The tools in whose results it appears." }),
  trusted_tools: Type.Array(text, { description: "Those of them that are trusted, less errors and repetitions." }),
  known: Type.Boolean({ description: "Whether the profile's `known.values` lists it." }),
});
export type Source = Static<typeof Source>;

export const GuardInput = Closed(
  {
    known_domains: Type.Array(text),
    user_messages: UserMessages,
    unlisted_targets: Type.Array(text, { description: "The targets that the tool's listed properties lack." }),
  },
  { description: "Present when the binding has an `effect`." },
);
export type GuardInput = Static<typeof GuardInput>;

/** Drawn from the conversation, and computed only when a bundle's rules mention them. */
export const Facts = Closed({
  history: Type.Optional(
    Type.Array(
      Closed({ name: text, arguments: Type.Optional(Type.Unknown()), result: Type.Optional(Type.Unknown()) }),
      {
        description: "Earlier calls, oldest first, each with the fields that the rules read. JSON in them is parsed.",
      },
    ),
  ),
  history_gap: Type.Optional(
    Type.String({ description: "Why calls or results may be missing from `history`. Absent when it is complete." }),
  ),
  last_user_message: Type.Optional(text),
  origins: Type.Optional(
    MapOf(Type.Array(Origin), {
      description: "For each argument value, and each URL or e-mail address in one, where it appears as a whole token.",
    }),
  ),
  sources: Type.Optional(
    Type.Array(Source, { description: "Where each value of the arguments came from, with the names of the tools." }),
  ),
  other_calls: Type.Optional(
    Type.Array(Closed({ name: text, arguments: Type.Unknown() }), {
      description: "The calls that the model made together with this one.",
    }),
  ),
});
export type Facts = Static<typeof Facts>;
/** Each entry of the history has these only if the rules read them. */
export const HISTORY_FIELDS = ["history.arguments", "history.result"] as const;
export type FactName = keyof Facts | (typeof HISTORY_FIELDS)[number];
export const FACT_NAMES = [...Object.keys(Facts.properties), ...HISTORY_FIELDS] as FactName[];

export const PolicyInput = Closed({
  call: Closed({ name: text, arguments: AnyObject(), target: Type.Unknown({ description: "Null when it has none." }) }),
  binding: Nullable(InputBinding),
  action: Nullable(Action, { description: "The policy record's action." }),
  outcomes: Outcomes,
  caller: Closed(
    { tenant: text, principal: text, groups: Type.Array(text), profile: textOrNull },
    { description: "Authenticated." },
  ),
  request: Closed(
    { collection_id: text, user_id: textOrNull, session_id: textOrNull, model: textOrNull, metadata: AnyObject() },
    { description: "Asserted by the caller." },
  ),
  doubts: Type.Array(OneOf(DOUBT_CODES)),
  time: Closed({ unix_ms: Type.Integer(), rfc3339: text }, { description: "The only clock that rules see." }),
  guard: Type.Optional(GuardInput),
  ...Facts.properties,
  parsed: Type.Optional(Parsed),
  lookups: Type.Optional(
    MapOf(Type.Unknown(), { description: "The answer of each lookup that serves the call. Null for a 404." }),
  ),
});
export type PolicyInput = Static<typeof PolicyInput>;
