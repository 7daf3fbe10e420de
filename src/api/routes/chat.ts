// The routes that an OpenAI client calls, and the judging of calls made elsewhere.

import { Type } from "@sinclair/typebox";
import { AnyObject } from "../../base/json/shape.ts";
import { MemoryContext } from "../../memory/recall/context.ts";
import { Grounding } from "../../memory/search/ground.ts";
import { Advice } from "../../pipeline/advice.ts";
import { assess } from "../../pipeline/assess.ts";
import { complete } from "../../pipeline/complete.ts";
import type { PipelineDeps } from "../../pipeline/deps.ts";
import { chat } from "../../protocols/chat/protocol.ts";
import { AssessRequest, ChatRequest } from "../../protocols/chat/request.ts";
import { MessagesAssessRequest } from "../../protocols/messages/request.ts";
import { protocolOfAssessment } from "../../protocols/protocols.ts";
import { ResponsesAssessRequest } from "../../protocols/responses/request.ts";
import { ModelResolution } from "../../upstream/reply.ts";
import { IDEMPOTENCY_HEADER, runPipeline, SCOPE_HEADER } from "../context.ts";
import { type Route, route } from "../route.ts";

const Extras = Type.Object({
  memory_context: Type.Object({ ...MemoryContext.properties, tool_advice: Type.Optional(Advice) }),
  grounding: Grounding,
  model_resolution: ModelResolution,
});

export const ChatReply = Type.Object(
  { choices: Type.Array(AnyObject()), ...Extras.properties },
  { description: "The provider's completion, with the gateway's fields added." },
);

export const ChatChunk = Type.Object(Type.Partial(Extras).properties, {
  description: "The provider's chunk. The gateway's fields are in the finish chunk.",
});

/** What every route reads that judges a model's calls. */
export const JUDGING_HEADERS = {
  ...IDEMPOTENCY_HEADER,
  ...SCOPE_HEADER,
  traceparent: "Sent upstream, and kept on receipts.",
};

export function chatRoutes(deps: PipelineDeps): Route[] {
  return [
    route({
      method: "POST",
      path: "/v1/chat/completions",
      summary: "Get a completion, with its tool calls judged",
      roles: ["agent"],
      protocol: chat,
      contract: ChatRequest,
      headers: JUDGING_HEADERS,
      answers: ChatReply,
      events: ChatChunk,
      handle: (context) => runPipeline(context, (request) => complete(deps, request, chat)),
    }),
    route({
      method: "POST",
      path: "/v1/tool-calls/assess",
      summary: "Judge calls that were made elsewhere",
      roles: ["agent"],
      contract: Type.Union([AssessRequest, ResponsesAssessRequest, MessagesAssessRequest]),
      headers: JUDGING_HEADERS,
      answers: Advice,
      handle: (context) => runPipeline(context, (request) => assess(deps, request, protocolOfAssessment(request.body))),
    }),
  ];
}
