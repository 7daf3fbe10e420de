// The bodies of the two routes that judge calls.

import { type Static, Type } from "@sinclair/typebox";
import { AnyObject, Closed } from "../../base/json/shape.ts";
import { ChatOptions } from "../../contract/options.ts";
import { Tool } from "../../contract/tools.ts";

const Messages = Type.Array(AnyObject());

export const ChatRequest = Type.Object(
  {
    model: Type.String({ minLength: 1 }),
    messages: Messages,
    stream: Type.Optional(Type.Boolean()),
    ...ChatOptions.properties,
  },
  { description: "OpenAI's chat completion request. Fields that are not listed pass through unchanged." },
);
export type ChatRequest = Static<typeof ChatRequest>;

export const AssessRequest = Closed({
  tools: Type.Array(Tool),
  tool_calls: Type.Array(AnyObject(), { minItems: 1, description: "In the form of chat completions." }),
  messages: Type.Optional(Messages),
  metadata: Type.Optional(AnyObject()),
  ...Type.Pick(ChatOptions, ["tool_advice", "collection_id", "user_id", "session_id"]).properties,
});
export type AssessRequest = Static<typeof AssessRequest>;
