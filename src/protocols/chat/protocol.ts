// OpenAI's chat completions.

import { errorBody } from "../../base/error-body.ts";
import { RequestOptions } from "../../base/options.ts";
import type { ModelProtocol } from "../../base/protocol.ts";
import { jsonEvent, KEEP_ALIVE_COMMENT } from "../../base/sse.ts";
import { chatMemory } from "./memory.ts";
import { needsOf } from "./needs.ts";
import { checkReply, proposalsFrom, readReply } from "./reply.ts";
import { readAssessment, readRequest } from "./request.ts";
import { chatRetry } from "./retry.ts";
import { replayAsStream } from "./stream/chunk.ts";
import { ChatStreamGate } from "./stream/gate.ts";
import { readTranscript } from "./transcript.ts";
import { withArguments, writeReply } from "./withhold.ts";

export const chat: ModelProtocol = {
  name: "chat",
  path: "/chat/completions",
  optionFields: new Set(Object.keys(RequestOptions.properties)),
  conversationFields: ["messages"],
  transcript: ({ messages }) => readTranscript(messages),
  readRequest,
  readAssessment,
  needs: needsOf,
  checkReply,
  readReply,
  readCall: (native) => proposalsFrom([native])[0],
  withArguments,
  writeReply,
  retry: chatRetry,
  replyFields: ({ memory, advice, resolution }) => ({
    memory_context: advice ? { ...memory?.context, tool_advice: advice } : memory?.context,
    grounding: memory?.grounding,
    model_resolution: resolution,
  }),
  release: (calls, reasoning) => ({
    content: null,
    ...reasoning,
    role: "assistant",
    tool_calls: calls.map(({ native }) => native),
  }),
  openStream: (options) => new ChatStreamGate(options),
  replayAsStream,
  keepAlive: KEEP_ALIVE_COMMENT,
  error: (error, requestId) => ({ status: error.status, body: errorBody(error, requestId) }),
  errorEvent: (error, requestId) => jsonEvent(errorBody(error, requestId)),
  memory: chatMemory,
};
