// Every protocol, by the name that holds and receipts store.

import { listOf } from "../base/json/lenient.ts";
import { isObject } from "../base/json/value.ts";
import type { ModelProtocol, Protocol, ProtocolLookup, ProtocolName } from "../base/protocol.ts";
import { chat } from "./chat/protocol.ts";
import { readEarlyCall } from "./chat/reply.ts";
import { mcp } from "./mcp/protocol.ts";
import { messages } from "./messages/protocol.ts";
import { responses } from "./responses/protocol.ts";

const PROTOCOLS: Record<ProtocolName, Protocol> = { chat, responses, messages, mcp };

/** For the holds and receipts of release 0.1.0, which name no protocol. */
const EARLY_CHAT: Protocol = { ...chat, readCall: readEarlyCall };

export const protocolOf: ProtocolLookup = (name) => (name ? PROTOCOLS[name] : EARLY_CHAT);

const MODEL_PROTOCOLS = Object.values(PROTOCOLS).filter((each): each is ModelProtocol => "readAssessment" in each);

/** The protocol of an `assess` body is told by the form of its first call. */
export function protocolOfAssessment(body: unknown): ModelProtocol {
  const [call] = listOf(isObject(body) && body.tool_calls);
  return (isObject(call) && MODEL_PROTOCOLS.find((each) => each.isOwnCall?.(call))) || chat;
}
