// The parts of `countersign/testing` that need no policy tool.

export type { Proposal } from "./arbitraries/calls.ts";
export {
  type ConversationSample,
  conversations,
  type PlainConversation,
  requestFor,
} from "./arbitraries/conversations.ts";
export { type PlantedOptions, type PlantedSample, plantedInstructions } from "./arbitraries/planted.ts";
export { type ExchangeSample, exchanges, providerReplies, type ReplySample } from "./arbitraries/replies.ts";
export { invalidRequests, type RequestSample, validRequests } from "./arbitraries/requests.ts";
export { CALL_MARK, type ResponseStreamSample, responseStreams } from "./arbitraries/responses.ts";
export { type SchemaSample, schemas } from "./arbitraries/schemas.ts";
export { type StreamSample, streams } from "./arbitraries/streams.ts";
export { bindings, type FunctionTool, POLICY_RECORDS, type ToolSample, tools } from "./arbitraries/tools.ts";
export { type Hints, valuesOf } from "./arbitraries/values.ts";
export { type Answered, Client, type SendOptions } from "./client.ts";
export { type Gateway, type GatewayOptions, startGateway } from "./gateway.ts";
export * from "./model.ts";
export type { PlainCall, ProposalResult, ProposeOptions } from "./propose.ts";
export { callItem, messageItem, outputReply, reasoningItem } from "./responses.ts";
export * from "./script.ts";
