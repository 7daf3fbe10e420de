// The gateway's own request fields. None of them is sent upstream.

import { type Static, Type } from "@sinclair/typebox";
import type { ValidationIssue } from "./errors.ts";
import { AnyObject, Closed, MapOf, Name, OneOf } from "./json/shape.ts";

export const RequestBinding = Closed({
  policy_key: Name(),
  action_key: Name(),
  context: AnyObject({ default: {}, description: "The context under which outcomes are counted." }),
  target_argument: Type.Optional(
    Name({
      description: "The argument that names what the call acts on. Required if the tool's schema has properties.",
    }),
  ),
  fixed_arguments: AnyObject({ default: {}, description: "What every other argument must be, exactly." }),
});
export type RequestBinding = Static<typeof RequestBinding>;

export const ToolAdvice = Closed({
  mode: OneOf(["hold", "annotate"], { default: "hold" }),
  bindings: MapOf(RequestBinding, { minProperties: 1, expected: "an object that binds at least one tool by name" }),
});
export type ToolAdvice = Static<typeof ToolAdvice>;

const toggle = (description: string) => Type.Optional(Type.Boolean({ description }));

export const Features = Closed({
  memory: toggle("Default true. False also turns off the profile, personalization and learning."),
  user_profile: toggle("Default true."),
  personalization: toggle("Default true."),
  learning: toggle("Default true when the request names a `user_id`."),
  deep_analytics: toggle("Default false."),
});
export type Features = Static<typeof Features>;

export const GroundingMode = OneOf(["strict", "soft", "off"]);
export type GroundingMode = Static<typeof GroundingMode>;

export const EndUser = Name({
  not: { const: "*" },
  expected: 'an end user\'s id of 1 to 256 characters, other than "*"',
  description: "The end user.",
});

const unsupported = (why: string) =>
  Type.Optional(Type.Null({ description: "Sent by Hebbrix's SDK, and refused.", expected: `left out: ${why}` }));

export const RequestOptions = Closed({
  collection_id: Type.Optional(Name({ description: "Default: the tenant's default collection." })),
  user_id: Type.Optional(EndUser),
  session_id: Type.Optional(Name()),
  agent_id: Type.Optional(Name()),
  run_id: Type.Optional(Name()),
  scope: Type.Optional(
    OneOf(["exact", "all"], { description: "`all` reads the whole collection and learns nothing." }),
  ),
  features: Type.Optional(Features),
  grounding_mode: Type.Optional(GroundingMode),
  memory_limit: Type.Optional(
    Type.Integer({ minimum: 1, description: "Lowers `memory.prompt_memories` for this request." }),
  ),
  prompt_strategy: Type.Optional(Type.String({ description: "Sent by Hebbrix's SDK. It has no effect." })),
  include_low_confidence: toggle("Sent by Hebbrix's SDK. It has no effect."),
  answer_style: Type.Optional(OneOf(["natural"], { description: "Sent by Hebbrix's SDK. It has no effect." })),
  no_information_reply: unsupported("the gateway does not replace the model's answer"),
  wait_for_learning_seconds: unsupported("poll memory_learning.poll_url instead"),
  strict_model: toggle("Refuse an alias, or a fallback to another model."),
  tool_advice: Type.Optional(ToolAdvice),
});
export type RequestOptions = Static<typeof RequestOptions>;

export function collectionIssues(required: boolean, { collection_id }: { collection_id?: unknown }): ValidationIssue[] {
  if (!required || (collection_id ?? null) !== null) return [];
  return [{ pointer: "/collection_id", message: "is required by X-Hebbrix-Require-Collection" }];
}
