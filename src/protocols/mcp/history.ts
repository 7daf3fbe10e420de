// A session's earlier calls and results, from the gateway's own record, as the transcript that facts are drawn from.

import { sql } from "drizzle-orm";
import type { CallText } from "../../base/calls.ts";
import { firstIdAt } from "../../base/ids.ts";
import { digestOf } from "../../base/json/canonical.ts";
import { type Transcript, type Turn, transcriptOf } from "../../base/transcript.ts";
import type { Db } from "../../store/database.ts";
import type { ResultContent } from "./results.ts";

export const CALL_PREFIX = "call";
/** How far back the session of a client that names none reaches. */
export const UNNAMED_SECONDS = 86_400;
/** Counted for each call besides its texts, which bounds their number. */
const BYTES_PER_CALL = 64;

/** Whose calls the rules see together, across servers. */
export interface HistoryScope {
  tenant: string;
  principal: string;
  session: string;
  /** By `X-Session-Id`. Otherwise it has all the principal's calls of the last day. */
  named: boolean;
}

export interface SessionHistory {
  transcript: Transcript;
  /** The place of the session's next call. Undefined if the history was not read. */
  position?: number;
}

/** For rules that read no facts. Should later rules judge a hold again, they hear that something is missing. */
export const UNREAD: SessionHistory = {
  transcript: transcriptOf([], "the session's calls were not read, since the rules of the time did not use them"),
};

export function historyScope(tenant: string, principal: string, name: string | undefined): HistoryScope {
  return { tenant, principal, session: digestOf(JSON.stringify([tenant, principal, name])), named: name !== undefined };
}

type Recorded = { receipt_id: string; call: string | null; content: string | null; total: number };

function transcriptFrom(rows: Recorded[], limit: number): Transcript {
  const turns: Turn[] = [];
  let cut = (rows[0]?.total ?? 0) > limit;
  const known = new Set<string>();
  for (const { receipt_id: key, call, content } of rows) {
    if (call !== null) {
      turns.push({ kind: "calls", calls: [{ key, ...(JSON.parse(call) as CallText) }] });
      known.add(key);
    }
    const { text, structured, omitted, failed }: ResultContent = JSON.parse(content ?? "{}");
    cut ||= omitted === true;
    if (text !== undefined)
      turns.push(known.has(key) ? { kind: "result", key, content: text, ...(failed && { failed }) } : toolText(text));
    if (structured !== undefined) turns.push(toolText(structured));
  }
  const gap = `the session's calls and their results take over ${limit} bytes (limits.history_bytes)`;
  return transcriptOf(turns, cut ? gap : undefined);
}

const toolText = (text: string): Turn => ({ kind: "text", role: "tool", text });

/** The newest calls that fit in `limit` bytes. */
export async function readHistory(db: Db, scope: HistoryScope, limit: number): Promise<SessionHistory> {
  const { tenant, principal, session, named } = scope;
  // First, so that a call which commits in between takes this place, and is not missed.
  const last = await db.execute<{ position: number | null }>(
    sql`select max(position) as position from mcp_calls where session = ${session} and position is not null`,
  );
  const since = firstIdAt(CALL_PREFIX, new Date(Date.now() - UNNAMED_SECONDS * 1000));
  const which = named
    ? sql`named and session = ${session}`
    : sql`tenant = ${tenant} and principal = ${principal} and id >= ${since}`;
  const { rows } = await db.execute<Recorded>(sql`
    with newest as (
      select id, receipt_id, call, content,
        ${BYTES_PER_CALL}::int + coalesce(octet_length(call), 0) + coalesce(octet_length(content), 0) as bytes
      from mcp_calls left join mcp_results on call_id = id
      where ${which} order by id desc limit ${Math.ceil(limit / BYTES_PER_CALL) + 1}),
    summed as (select *, sum(bytes) over (order by id desc)::float8 as total from newest)
    select receipt_id, call, content, total from summed where total - bytes <= ${limit} order by id`);
  return { transcript: transcriptFrom(rows, limit), position: (last.rows[0]?.position ?? 0) + 1 };
}
