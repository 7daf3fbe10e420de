// The route of OpenAI's Responses API.

import { Type } from "@sinclair/typebox";
import { Advice } from "../../pipeline/advice.ts";
import { complete } from "../../pipeline/complete.ts";
import type { PipelineDeps } from "../../pipeline/deps.ts";
import { responses } from "../../protocols/responses/protocol.ts";
import { ResponsesRequest } from "../../protocols/responses/request.ts";
import { ModelResolution } from "../../upstream/reply.ts";
import { runPipeline } from "../context.ts";
import { type Route, route } from "../route.ts";
import { JUDGING_HEADERS } from "./chat.ts";

const added = { tool_advice: Type.Optional(Advice), model_resolution: ModelResolution };

export const ResponsesReply = Type.Object(added, {
  description: "The provider's response, with the gateway's fields added.",
});

export const ResponsesEvent = Type.Object(
  { response: Type.Optional(Type.Partial(Type.Object(added))) },
  { description: "The provider's event. The gateway's fields are in the response of the last." },
);

export function responsesRoutes(deps: PipelineDeps): Route[] {
  return [
    route({
      method: "POST",
      path: "/v1/responses",
      summary: "Get a response, with its tool calls judged",
      roles: ["agent"],
      protocol: responses,
      contract: ResponsesRequest,
      headers: JUDGING_HEADERS,
      answers: ResponsesReply,
      events: ResponsesEvent,
      handle: (context) => runPipeline(context, (request) => complete(deps, request, responses)),
    }),
  ];
}
