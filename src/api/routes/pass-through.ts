// The providers' routes that cannot return a call. They are relayed for any agent key, unjudged and with no fallback.

import { Type } from "@sinclair/typebox";
import { AnyObject, shapeReader } from "../../base/json/shape.ts";
import { type JsonObject, writeJson } from "../../base/json/value.ts";
import type { ModelProtocol } from "../../base/protocol.ts";
import { restoreWithheld } from "../../pipeline/continuation.ts";
import type { PipelineDeps } from "../../pipeline/deps.ts";
import { relayUnjudged } from "../../pipeline/generate.ts";
import { chat } from "../../protocols/chat/protocol.ts";
import { MessagesError } from "../../protocols/messages/errors.ts";
import { messages } from "../../protocols/messages/protocol.ts";
import { responses } from "../../protocols/responses/protocol.ts";
import { checkCompaction } from "../../protocols/responses/reply.ts";
import { refuseStoredState } from "../../protocols/responses/request.ts";
import { needsStore } from "../../store/availability.ts";
import { type ListingOptions, Model, ModelList } from "../../upstream/catalogue.ts";
import { forwardedHeaders, runPipeline } from "../context.ts";
import { type Context, type Route, route } from "../route.ts";

const RelayedRequest = Type.Object(
  { model: Type.String({ minLength: 1 }), strict_model: Type.Optional(Type.Boolean()) },
  { description: "The provider's request. Fields that are not listed pass through unchanged." },
);
const relayedRequest = shapeReader(RelayedRequest);

interface PassThrough extends Pick<Route, "summary" | "errors"> {
  /** Below `/v1` here, and below the upstream's URL. */
  path: string;
  protocol: ModelProtocol;
  checkRequest?(body: JsonObject): void;
  checkReply?(reply: JsonObject, request: JsonObject): void;
}

const PASS_THROUGH: PassThrough[] = [
  { path: "/embeddings", protocol: chat, summary: "Get embeddings" },
  { path: "/messages/count_tokens", protocol: messages, summary: "Count a message's tokens", errors: MessagesError },
  {
    path: "/responses/input_tokens",
    protocol: responses,
    summary: "Count a response's input tokens",
    checkRequest: refuseStoredState,
  },
  {
    path: "/responses/compact",
    protocol: responses,
    summary: "Compact a conversation",
    checkRequest: refuseStoredState,
    checkReply: checkCompaction,
  },
];

function relayRoute(deps: PipelineDeps, { path, checkRequest, checkReply, ...described }: PassThrough): Route {
  const { protocol } = described;
  return route({
    ...described,
    method: "POST",
    path: `/v1${path}`,
    roles: ["agent"],
    contract: RelayedRequest,
    answers: AnyObject({ description: "The provider's reply." }),
    handle: (handled) =>
      runPipeline(handled, async (context) => {
        const { model, strict_model } = relayedRequest.parse(context.body ?? {});
        const body = context.body as JsonObject;
        checkRequest?.(body);
        const plan = deps.upstream.plan(model, strict_model);
        const { continuation } = protocol;
        const unlessAway = deps.observer.begin(context.caller)?.unlessAway ?? needsStore;
        const restored =
          continuation &&
          (await unlessAway(
            () => restoreWithheld(deps.db, context.caller.tenant, continuation, body, { conversation: [] }),
            () => undefined,
          ));
        const { value, text, verbatim } = await relayUnjudged(
          deps,
          context,
          { protocol, plan, path },
          restored?.replaced,
        );
        checkReply?.(value, body);
        return { text: verbatim && text !== undefined ? text : writeJson(value), replayed: false };
      }),
  });
}

/** Anthropic's clients name a version, and their provider wants its own headers here too. */
function listingOptions({ request }: Pick<Context, "request">): ListingOptions {
  if (request.headers["anthropic-version"] === undefined) return {};
  return { protocol: messages, headers: forwardedHeaders(request, messages) };
}

export function passThroughRoutes(deps: PipelineDeps): Route[] {
  return [
    route({
      method: "GET",
      path: "/v1/models",
      summary: "List aliases and the upstream's models",
      roles: ["agent", "admin"],
      answers: ModelList,
      handle: (context) => deps.upstream.models(listingOptions(context)),
    }),
    route({
      method: "GET",
      path: "/v1/models/:id",
      summary: "Read one alias or model",
      roles: ["agent", "admin"],
      answers: Model,
      handle: (context) => deps.upstream.model(context.id, listingOptions(context)),
    }),
    ...PASS_THROUGH.map((each) => relayRoute(deps, each)),
  ];
}
