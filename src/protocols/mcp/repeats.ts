// A stateless server asks for input by ending the call, and the client then repeats it with the answers. One verdict
// covers those repeats: the client gets a token in the place of the server's state, and each token works once.

import { randomUUID } from "node:crypto";
import { ProtocolErrorCode } from "@modelcontextprotocol/server";
import { and, eq, gt, sql } from "drizzle-orm";
import { canonicalJson, digestOf } from "../../base/json/canonical.ts";
import type { JsonObject } from "../../base/json/value.ts";
import type { ReceiptNote } from "../../base/protocol.ts";
import type { Db } from "../../store/database.ts";
import { type Row, row } from "../../store/insert.ts";
import { mcpRepeats } from "../../store/schema/mcp.ts";
import { RpcRefusal } from "./messages.ts";

/** From the first request for input to the last repeat. */
export const REPEAT_SECONDS = 900;

export interface Repeat {
  note: ReceiptNote;
  /** The server's own. */
  requestState: unknown;
  /** An approver's arguments, which go on replacing those that the client repeats. */
  edited?: JsonObject | undefined;
  expires_at: Date;
}

/** `basis` is all that a repeat must share with the call that was judged. */
const keyOf = (token: string, basis: unknown): string => digestOf(canonicalJson([token, basis]));

export function allowRepeat(basis: unknown, { expires_at, ...state }: Repeat): { token: string; row: Row } {
  const token = randomUUID();
  return { token, row: row(mcpRepeats, { key: keyOf(token, basis), state, expires_at }) };
}

/** Throws an `RpcRefusal` unless the token is good. */
export async function spendRepeat(tx: Db, token: string, basis: unknown): Promise<Repeat> {
  const [found] = await tx
    .delete(mcpRepeats)
    .where(and(eq(mcpRepeats.key, keyOf(token, basis)), gt(mcpRepeats.expires_at, sql`now()`)))
    .returning();
  if (found) return { ...(found.state as Omit<Repeat, "expires_at">), expires_at: found.expires_at };
  const message =
    "The requestState is used or expired, or the call, its tool or the rules have changed. Make the call again without it.";
  throw new RpcRefusal(200, { code: ProtocolErrorCode.InvalidParams, message });
}
