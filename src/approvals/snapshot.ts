// All that is needed to judge the held calls of one request again. It is a row of the table `cases`, whose JSON also
// has the request's own conversation fields, as they were sent.

import { sql } from "drizzle-orm";
import type { CallText } from "../base/calls.ts";
import { readJson } from "../base/json/read.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Governance } from "../contract/governance.ts";
import type { Doubt } from "../judge/doubts.ts";
import type { EvaluationContext, ProposedCall } from "../judge/judge.ts";
import type { Db } from "../store/database.ts";
import { readInTurn } from "../store/page.ts";
import { charactersIn, wholeText } from "../store/parts.ts";
import { cases } from "../store/schema/approvals.ts";
import { anyOf } from "../store/sql.ts";

export interface RequestSnapshot extends Pick<EvaluationContext, "caller" | "request"> {
  /** The caller's own. A profile's are read again at release. */
  bindings: Governance["bindings"] | null;
  memories: string[];
  /** For each group of calls, its `reasoning`. */
  replies: JsonObject[];
  /** For each group that has several, its calls. */
  calls: CallText[][];
  /** By hold. */
  proposals: Record<string, { tool: ProposedCall["tool"]; doubts: Doubt[]; position: number }>;
}

export async function readSnapshots(db: Db, caseIds: string[]): Promise<Map<string, RequestSnapshot & JsonObject>> {
  const rows = await db
    .select({ id: cases.id, body: wholeText<string>(cases.body_part, cases.body_rest) })
    .from(cases)
    .where(anyOf(cases.id, caseIds));
  return new Map(rows.map(({ id, body }) => [id, readJson(body).value as RequestSnapshot & JsonObject]));
}

/** For `work` that reads these snapshots, and needs them until it ends. */
export async function inSnapshotsTurn<T>(
  db: Db,
  tenant: string,
  caseIds: string[],
  work: () => Promise<T>,
): Promise<T> {
  const [size] = await db
    .select({ bytes: sql`sum(octet_length(${cases.body_rest}) + ${charactersIn(cases.body_part)})`.mapWith(Number) })
    .from(cases)
    .where(anyOf(cases.id, caseIds));
  return readInTurn(db, tenant, size?.bytes ?? 0, work);
}
