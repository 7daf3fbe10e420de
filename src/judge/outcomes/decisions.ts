// Decisions, and the outcomes that reporters log for them.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, sql } from "drizzle-orm";
import { CountersignError, invalidRequest, notFound } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { canonicalJson, digestOf, sameJson } from "../../base/json/canonical.ts";
import { Closed, Name } from "../../base/json/shape.ts";
import type { Caller } from "../../identity/caller.ts";
import { erasedSince, NOBODY } from "../../identity/erased-users.ts";
import { type DecisionSubject, type ReceiptDetails, requestedAt } from "../../receipts/receipt.ts";
import { receiptRow } from "../../receipts/search.ts";
import type { Bus } from "../../store/bus.ts";
import type { Database, Db } from "../../store/database.ts";
import { holds } from "../../store/schema/approvals.ts";
import { decisions, outcomes } from "../../store/schema/outcomes.ts";
import type { Policies } from "./policies.ts";
import { actionOf, Context, contextIssues, evidenceKey, type PolicyAddress, PolicyScopeFields } from "./record.ts";
import type { Tally } from "./tally.ts";

/** Carries `[tenant, collection_id, user_id]` as JSON after each outcome. */
export const OUTCOME_CHANNEL = "outcomes";

export const DecisionRequest = Closed({
  policy_key: Name(),
  chosen_action_key: Name(),
  context: Context,
  ...PolicyScopeFields.properties,
  idempotency_key: Type.Optional(Name({ description: "Logging it again gives the same decision." })),
});
export type DecisionRequest = Static<typeof DecisionRequest>;

export const OutcomeRequest = Closed({ success: Type.Boolean() });

export const LoggedOutcome = Closed({
  decision_id: Type.String(),
  success: Type.Boolean(),
  is_evidence: Type.Boolean({ description: "False for a call with no policy record or with a binding doubt." }),
});
export type LoggedOutcome = Static<typeof LoggedOutcome>;

interface Decision {
  id: string;
  subject: DecisionSubject;
  decided_at: Date;
  /** An erasure of its end user since then covers it. */
  began_at: Date;
}

interface Deps {
  db: Db;
  database: Database;
  bus: Bus;
  policies: Policies;
  tally: Tally;
}

export class Decisions {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  /** Answers with the decision's id. */
  async log(address: PolicyAddress, request: DecisionRequest): Promise<string> {
    const { db, policies } = this.#deps;
    const { tenant, collection_id, user_id, policy_key } = address;
    const { chosen_action_key: action_key, context } = request;
    const idempotency_key = request.idempotency_key === undefined ? null : digestOf(request.idempotency_key);
    const record = await policies.applying(address, true);
    if (!record) throw notFound("policy in this collection and end-user scope is named", address.policy_key);
    const issues = contextIssues(record.context_schema, context);
    if (!actionOf(record, action_key)) {
      const known = Object.keys(record.configuration.actions).join(", ");
      issues.unshift({ pointer: "/chosen_action_key", message: `must be one of the policy's actions: ${known}` });
    }
    if (issues.length > 0) throw invalidRequest(issues);

    const evidence_key = evidenceKey(record, action_key, context);
    const subject = { policy_key, action_key, context_digest: digestOf(canonicalJson(context)), evidence_key };
    const [logged] = await db
      .insert(decisions)
      .values({ tenant, id: newId("dec"), idempotency_key, collection_id, user_id, subject, decided_at: sql`now()` })
      // Changes nothing, but answers with the earlier row.
      .onConflictDoUpdate({ target: [decisions.tenant, decisions.idempotency_key], set: { tenant } })
      .returning();
    if (logged?.user_id === NOBODY) {
      throw new CountersignError(
        "idempotency_spent",
        "This idempotency_key was used for an end user who has since been erased.",
      );
    }
    const asLogged = (value: unknown): object => ({ ...(value as object), evidence_key: null });
    const inScope = logged?.collection_id === collection_id && logged.user_id === user_id;
    if (inScope && sameJson(asLogged(logged.subject), asLogged(subject))) return logged.id;
    throw new CountersignError("idempotency_mismatch", "This idempotency_key was used for another decision.");
  }

  /** A later report replaces an earlier one. */
  async report(reporter: Caller, id: string, success: boolean): Promise<LoggedOutcome> {
    const { database, bus, tally } = this.#deps;
    const { tenant, principal } = reporter;
    const decision = (await this.#logged(tenant, id)) ?? (await this.#delivered(tenant, id));
    const { collection_id, user_id: named, policy_key, evidence_key } = decision.subject;
    // Under a profile it can be the name of a tool, and PostgreSQL stores no NUL.
    const action_key = decision.subject.action_key?.replaceAll("\0", "\ufffd") ?? null;
    const about = { collection_id, policy_key, action_key, evidence_key, decided_at: decision.decided_at };
    const report = { success, reporter: principal };
    const write = async (db: Db): Promise<string | null> => {
      const erased = named && (await erasedSince(db, { tenant, collection_id, user_id: named }, decision.began_at));
      const user_id = erased ? NOBODY : named;
      await db
        .insert(outcomes)
        .values({ tenant, decision_id: decision.id, user_id, ...about, ...report })
        .onConflictDoUpdate({ target: [outcomes.tenant, outcomes.decision_id], set: report });
      return user_id;
    };
    const user_id = await (named ? database.transaction(write) : write(database.db));
    if (evidence_key !== null) tally.forget(evidence_key);
    bus.publish(OUTCOME_CHANNEL, JSON.stringify([tenant, collection_id, user_id]));
    return { decision_id: decision.id, success, is_evidence: evidence_key !== null };
  }

  async #logged(tenant: string, id: string): Promise<Decision | undefined> {
    const [found] = await this.#deps.db
      .select()
      .from(decisions)
      .where(and(eq(decisions.tenant, tenant), eq(decisions.id, id)));
    if (!found) return undefined;
    const { collection_id, user_id, decided_at } = found;
    return {
      id,
      subject: { ...(found.subject as DecisionSubject), collection_id, user_id },
      decided_at,
      began_at: decided_at,
    };
  }

  /** The receipt of a call that reached the application. Calls that shared a hold are one decision. */
  async #delivered(tenant: string, id: string): Promise<Decision> {
    const { db } = this.#deps;
    const receipt = await receiptRow(db, tenant, id);
    if (!receipt?.details) throw notFound("decision", id);
    const details = receipt.details as ReceiptDetails;
    const { subject, hold_id } = details;
    const began_at = requestedAt(details);
    if (hold_id === null) return { id, subject, decided_at: receipt.created_at, began_at };
    if (hold_id !== id) return this.#delivered(tenant, hold_id);
    const [hold] = await db
      .select({ released_at: holds.finished_at })
      .from(holds)
      .where(and(eq(holds.tenant, tenant), eq(holds.id, id), eq(holds.status, "released")));
    if (hold?.released_at) return { id, subject, decided_at: hold.released_at, began_at };
    throw new CountersignError(
      "invalid_state",
      "This call was withheld and has not been released, so it has no outcome.",
    );
  }
}
