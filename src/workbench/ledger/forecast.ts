// How many observed calls a candidate would have let through, held or blocked. Its budgets start empty.

import type { Charge } from "../../base/conditions.ts";
import { timeOfId } from "../../base/ids.ts";
import type { Reason } from "../../base/verdict.ts";
import type { Mode } from "../../contract/governance.ts";
import { Counter } from "../../judge/budgets/counter.ts";
import { type Budgeted, checkTogether } from "../../judge/budgets/usage.ts";
import { type Disposition, dispositionsOf, isBlocked } from "../../judge/disposition.ts";
import { canBeApproved } from "../../judge/doubts.ts";
import { type Counted, Groups, kindOf } from "./groups.ts";
import type { ObservedDetails } from "./observed.ts";

const FATES = ["blocked", "held"] as const;
type Fate = (typeof FATES)[number];

interface Stopped {
  fate: Fate;
  tool: string;
  reason: Reason;
}

export interface ForecastReport extends Record<Fate | "allowed", number> {
  /** The largest first within each fate. */
  groups: Counted<Stopped>[];
}

export interface ForecastCall extends Budgeted {
  id: string;
  tool: string;
  mode?: Mode | undefined;
}

function reasonOf(call: ForecastCall, disposition: Disposition, mode: Mode): Reason {
  if (disposition === "blocked" && !isBlocked(call)) {
    return { code: "blocked_with_choice", message: "the model made it together with a call that is blocked" };
  }
  const fatal = call.verdict === "ASK" ? call.doubts.find((doubt) => !canBeApproved(doubt)) : undefined;
  if (call.verdict !== "ACT") return fatal ? { code: fatal.code, message: fatal.message } : (call.reasons[0] as Reason);
  if (mode === "hold") return { code: "mode_hold", message: "the profile holds every call" };
  return { code: "held_with_choice", message: "the model made it together with a call that is held" };
}

export class Forecast {
  readonly #counts = { allowed: 0, held: 0, blocked: 0 };
  readonly #groups = { held: new Groups<Stopped>(), blocked: new Groups<Stopped>() };
  /** Calls that await those that were made with them. */
  readonly #incomplete = new Map<string, ForecastCall[]>();
  /** These depend on what was spent before them, so they are settled last, in the order of time. */
  readonly #charged: ForecastCall[][] = [];
  readonly #counters = new Map<string, Counter>();

  add({ id, tool, mode, verdict, reasons, doubts, terms, charges }: ForecastCall, details: ObservedDetails): void {
    const { index, size } = details.observed.group;
    const key = `${details.request_id} ${index}`;
    const calls = [...(this.#incomplete.get(key) ?? []), { id, tool, mode, verdict, reasons, doubts, terms, charges }];
    if (calls.length < size) this.#incomplete.set(key, calls);
    else {
      this.#incomplete.delete(key);
      if (calls.some((call) => call.charges)) this.#charged.push(calls);
      else this.#settle(calls);
    }
  }

  /** Call it once. */
  report(): ForecastReport {
    const byId = (a: { id: string }, b: { id: string }): number => (a.id < b.id ? -1 : 1);
    const left = [...this.#charged, ...this.#incomplete.values()].map((calls) => calls.sort(byId));
    for (const calls of left.sort(([a], [b]) => byId(a as ForecastCall, b as ForecastCall))) this.#settle(calls);
    return { ...this.#counts, groups: FATES.flatMap((fate) => this.#groups[fate].largestFirst()) };
  }

  #settle(given: ForecastCall[]): void {
    const [first] = given as [ForecastCall];
    const now = timeOfId(first.id).getTime();
    const keyOf = ({ name, key }: Charge): string => JSON.stringify([name, key]);
    const counterOf = (charge: Charge): Counter =>
      new Counter(this.#counters.get(keyOf(charge))?.stored().state ?? null, now);
    const calls = checkTogether(
      given,
      (charge) => counterOf(charge).used(charge.window_seconds),
      (call) => !isBlocked(call),
    );
    // A profile that still observes is asked what it would do if it enforced.
    const mode = first.mode === undefined || first.mode === "observe" ? "enforce" : first.mode;
    for (const [at, disposition] of dispositionsOf(mode, calls).entries()) {
      const call = calls[at] as ForecastCall;
      const fate = disposition === "leaves" ? "allowed" : disposition === "pending" ? "held" : "blocked";
      this.#counts[fate]++;
      for (const charge of fate === "allowed" ? (call.charges ?? []) : []) {
        const counter = counterOf(charge);
        counter.add(charge);
        this.#counters.set(keyOf(charge), counter);
      }
      if (fate === "allowed") continue;
      const reason = reasonOf(call, disposition, mode);
      this.#groups[fate].add([call.tool, kindOf(reason)], { fate, tool: call.tool, reason }, call.id);
    }
  }
}
