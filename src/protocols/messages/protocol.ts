// Anthropic's Messages API.

import type { ModelProtocol } from "../../base/protocol.ts";
import { OPTION_FIELDS } from "../request.ts";
import { readStoredBlock, storedBlock } from "./blocks.ts";
import { errorOf } from "./errors.ts";
import { needsOf } from "./needs.ts";
import { checkReply, readReply } from "./reply.ts";
import { readAssessment, readRequest } from "./request.ts";
import { messagesRetry } from "./retry.ts";
import { eventsOf, PING, written } from "./stream/events.ts";
import { GovernedGate } from "./stream/governed.ts";
import { OpenGate } from "./stream/open.ts";
import { readTranscript } from "./transcript.ts";
import { release, writeReply } from "./withhold.ts";

export const messages: ModelProtocol = {
  name: "messages",
  path: "/messages",
  // The version is the one that every provider takes, for a client that names none.
  upstreamHeaders: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
  forwardedHeaders: ["anthropic-version", "anthropic-beta"],
  optionFields: OPTION_FIELDS,
  conversationFields: ["system", "messages"],
  transcript: readTranscript,
  readRequest,
  readAssessment,
  isOwnCall: ({ type }) => type === "tool_use",
  needs: needsOf,
  checkReply,
  readReply,
  readCall: readStoredBlock,
  withArguments: ({ native }, text) => storedBlock(native, text.trim()),
  writeReply,
  retry: messagesRetry,
  replyFields: ({ advice, resolution }) => ({ ...(advice && { tool_advice: advice }), model_resolution: resolution }),
  release,
  openStream: (options) => (options.governed ? new GovernedGate(options) : new OpenGate(options)),
  replayAsStream: (message) => written(eventsOf(message)),
  keepAlive: PING,
  error: errorOf,
  errorEvent: (error, requestId) => written([errorOf(error, requestId).body]),
};
