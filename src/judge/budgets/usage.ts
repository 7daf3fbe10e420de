// What the budgets make of a verdict. Rules only declare charges, so the same charges and usage give the same result.

import type { BudgetUsage, Charge, Term } from "../../base/conditions.ts";
import { decimalOf, unitsOf } from "../../base/decimal.ts";
import type { Reason } from "../../base/verdict.ts";
import type { Decision } from "../verdict.ts";

export interface Budgeted extends Decision {
  terms: Term[];
  /** Absent if the rules declared none. */
  charges?: Charge[] | undefined;
  /** One for each charge, once the counters have been read. */
  budgets?: BudgetUsage[] | undefined;
}

/** What a charge's counter holds within its window, in units. */
export type UsageReader = (charge: Charge) => bigint;

type Named = Pick<Charge, "name" | "key">;

const sameCounter = (one: Named, other: Named): boolean => one.name === other.name && one.key === other.key;

/** The sum of those that go to the same counter. */
function totalOn(counter: Named, charges: readonly Charge[]): bigint {
  return charges.reduce((sum, each) => (sameCounter(counter, each) ? sum + unitsOf(each.amount) : sum), 0n);
}

/** It leaves out the usage, which the model need not know, and which would keep a retry from joining its hold. */
function reasonOf({ name, limit, window_seconds }: BudgetUsage): Reason {
  const message = `it would pass the budget ${JSON.stringify(name)} of ${limit} in ${window_seconds} seconds`;
  return { code: "over_budget", message };
}

export function checkBudgets<T extends Budgeted>(judged: T, read: UsageReader): T {
  const { charges, verdict } = judged;
  if (!charges) return judged;
  const budgets = charges.map((charge): BudgetUsage => {
    const used = read(charge);
    return { ...charge, used: decimalOf(used), exceeded: used + totalOn(charge, charges) > unitsOf(charge.limit) };
  });
  const exceeded = budgets.filter((usage) => usage.exceeded);
  if (exceeded.length === 0) return { ...judged, budgets };
  const blocking = exceeded.filter(({ over }) => over === "block").map(reasonOf);
  const asking = exceeded.filter(({ over }) => over === "ask").map(reasonOf);
  return {
    ...judged,
    budgets,
    verdict: verdict === "BLOCK" || blocking.length > 0 ? "BLOCK" : "ASK",
    reasons: [...blocking, ...(verdict === "ACT" ? [] : judged.reasons), ...asking],
    terms: [...judged.terms, ...exceeded.flatMap(({ approval }) => approval ?? [])],
  };
}

/** For calls that leave together: each counts those before it as spent, unless `mayLeave` rules them out. */
export function checkTogether<T extends Budgeted>(
  calls: readonly T[],
  read: UsageReader,
  mayLeave: (call: T) => boolean = () => true,
): T[] {
  const earlier: Charge[] = [];
  return calls.map((call) => {
    const checked = checkBudgets(call, (charge) => read(charge) + totalOn(charge, earlier));
    if (mayLeave(checked)) earlier.push(...(call.charges ?? []));
    return checked;
  });
}

/** What a receipt or a hold saw of the same counter over the same window. */
export const usageIn = (recorded: readonly BudgetUsage[], charge: Charge): BudgetUsage | undefined =>
  recorded.find((usage) => sameCounter(usage, charge) && usage.window_seconds === charge.window_seconds);

/** For a replay. A counter that is not in `recorded` counts as empty. */
export const checkRecorded = <T extends Budgeted>(judged: T, recorded: readonly BudgetUsage[] = []): T =>
  checkBudgets(judged, (charge) => unitsOf(usageIn(recorded, charge)?.used ?? "0"));

/** Whether the call now passes a budget that it did not pass in `seen`. */
export function newlyExceeds(seen: readonly BudgetUsage[] = [], now: readonly BudgetUsage[] = []): boolean {
  const wasExceeded = (usage: BudgetUsage): boolean => {
    const alike = seen.filter(({ exceeded, limit }) => exceeded && limit === usage.limit);
    return usageIn(alike, usage) !== undefined;
  };
  return now.some((usage) => usage.exceeded && !wasExceeded(usage));
}
