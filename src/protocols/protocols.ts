// Every protocol, by the name that holds and receipts store.

import type { Protocol, ProtocolLookup, ProtocolName } from "../base/protocol.ts";
import { chat } from "./chat/protocol.ts";

const PROTOCOLS: Record<ProtocolName, Protocol> = { chat };

export const protocolOf: ProtocolLookup = (name = "chat") => PROTOCOLS[name];
