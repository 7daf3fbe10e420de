// Finds the standing approvals that cover a request's calls. A covered call gets a hold that is approved already, and
// leaves through a release like any other.

import type { Withheld } from "../approvals/open.ts";
import { covers, reuseScope, reuseSeconds } from "../approvals/reuse.ts";
import type { StoredHold } from "../approvals/rows.ts";
import { findStanding } from "../approvals/standing.ts";
import type { Judgement } from "../judge/judgement.ts";
import type { Db } from "../store/database.ts";
import type { Judged } from "./judging.ts";

export interface Reuse {
  /** By tool. */
  scopes: ReadonlyMap<string, string>;
  standing: StoredHold[];
}

/** For a request that sent its session. Undefined, at no cost, unless a term of a held call allows reuse. */
export async function reuseOf(db: Db, { request, evaluation, groups }: Judged): Promise<Reuse | undefined> {
  const tools = groups
    .flatMap(({ calls }) => calls)
    .filter(({ disposition, judgement }) => disposition === "pending" && reuseSeconds(judgement.terms) !== undefined)
    .map(({ judgement }) => judgement.call.name);
  if (tools.length === 0) return undefined;
  const { caller, request: asked } = evaluation;
  // Applications often name their customer in the metadata.
  const scope = [caller, asked.collection_id, asked.session_id, asked.metadata];
  const scopes = new Map(tools.map((tool) => [tool, reuseScope({ scope, identifiers: request.identifiers }, tool)]));
  return { scopes, standing: await findStanding(db, caller.tenant, [...scopes.values()]) };
}

/** For each call of a choice. Where they are held `together`, an ACT goes with the others once those are all covered. */
export function coversOf(
  { scopes, standing }: Reuse,
  calls: Judgement[],
  together: boolean,
): Pick<Withheld, "reuse_scope" | "reuse_of">[] {
  const found = calls.map((judgement) => {
    const reuse_scope = scopes.get(judgement.call.name);
    const cover = standing.find((hold) => hold.reuse_scope === reuse_scope && covers(hold, judgement));
    return { reuse_scope, reuse_of: cover?.id };
  });
  if (!together || calls.some(({ verdict }, at) => verdict !== "ACT" && !found[at]?.reuse_of)) return found;
  const shared = found.find(({ reuse_of }) => reuse_of)?.reuse_of;
  return found.map(({ reuse_scope, reuse_of = shared }) => ({ reuse_scope, reuse_of }));
}
