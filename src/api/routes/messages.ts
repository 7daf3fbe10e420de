// The route that Anthropic's clients call.

import { Type } from "@sinclair/typebox";
import { AnyObject } from "../../base/json/shape.ts";
import { Advice } from "../../pipeline/advice.ts";
import { complete } from "../../pipeline/complete.ts";
import type { PipelineDeps } from "../../pipeline/deps.ts";
import { MessagesError } from "../../protocols/messages/errors.ts";
import { messages } from "../../protocols/messages/protocol.ts";
import { MessagesRequest } from "../../protocols/messages/request.ts";
import { ModelResolution } from "../../upstream/reply.ts";
import { runPipeline } from "../context.ts";
import { type Route, route } from "../route.ts";
import { JUDGING_HEADERS } from "./chat.ts";

const tool_advice = Type.Optional(Advice);

export const MessagesReply = Type.Object(
  { content: Type.Optional(Type.Array(AnyObject())), tool_advice, model_resolution: ModelResolution },
  { description: "The provider's message, with the gateway's fields added." },
);

export const MessagesEvent = Type.Object(
  { type: Type.String(), tool_advice, model_resolution: Type.Optional(ModelResolution) },
  { description: "The provider's event. The gateway's fields are in `message_delta`." },
);

export function messagesRoutes(deps: PipelineDeps): Route[] {
  return [
    route({
      method: "POST",
      path: "/v1/messages",
      summary: "Get a message in Anthropic's form, with its tool calls judged",
      roles: ["agent"],
      protocol: messages,
      contract: MessagesRequest,
      headers: JUDGING_HEADERS,
      answers: MessagesReply,
      events: MessagesEvent,
      errors: MessagesError,
      handle: (context) => runPipeline(context, (request) => complete(deps, request, messages)),
    }),
  ];
}
