// OpenAI's Responses API.

import type { ModelProtocol } from "../../base/protocol.ts";
import { OPTION_FIELDS } from "../request.ts";
import { CallReader } from "./calls.ts";
import { errorEvent, errorReply } from "./errors.ts";
import { CALL_TYPES, withArguments } from "./items.ts";
import { needsOf } from "./needs.ts";
import { continuation } from "./outputs.ts";
import { checkResponse, readReply, release, writeReply } from "./reply.ts";
import { readAssessment, readRequest } from "./request.ts";
import { responsesRetry } from "./retry.ts";
import { responseEvents, writeEvent } from "./stream/events.ts";
import { GovernedResponseGate } from "./stream/governed.ts";
import { OpenResponseGate } from "./stream/open.ts";
import { CONVERSATION_FIELDS, readTranscript } from "./transcript.ts";

export const responses: ModelProtocol = {
  name: "responses",
  path: "/responses",
  forwardedHeaders: ["openai-beta"],
  optionFields: OPTION_FIELDS,
  conversationFields: CONVERSATION_FIELDS,
  transcript: readTranscript,
  readRequest,
  readAssessment,
  isOwnCall: ({ type }) => CALL_TYPES.has(type),
  needs: needsOf,
  checkReply: checkResponse,
  readReply,
  readCall: (native) => new CallReader({}).read([native])[0],
  withArguments,
  writeReply,
  retry: responsesRetry,
  replyFields: ({ advice, resolution }) => ({ ...(advice && { tool_advice: advice }), model_resolution: resolution }),
  release,
  openStream: (options) => (options.governed ? new GovernedResponseGate(options) : new OpenResponseGate(options)),
  replayAsStream: (reply) => responseEvents(reply).map(writeEvent).join(""),
  // Codex counts no comment, and `openai` throws at an event that it does not know.
  keepAlive: writeEvent({ type: "keepalive" }),
  error: errorReply,
  errorEvent,
  continuation,
};
