// How holds are put into words, in the console and in the terminal.

import type { Hold } from "../approvals/view.ts";
import { writeJson } from "../base/json/value.ts";
import { counted } from "../base/text.ts";
import type { Outcomes } from "../base/verdict.ts";

/** In at most two units, such as `4m 09s` or `2d 3h`. */
export function timeLeft({ expires_at }: Pick<Hold, "expires_at">, now: number): string {
  const seconds = Math.max(0, Math.floor((Date.parse(expires_at) - now) / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours >= 24) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  if (minutes >= 10) return hours > 0 ? `${hours}h ${minutes % 60}m` : `${minutes}m`;
  return `${minutes}m ${String(seconds % 60).padStart(2, "0")}s`;
}

export const votesNeeded = ({ votes_needed }: Hold): number => votes_needed.reduce((sum, count) => sum + count, 0);

/** A hold that lost a vote to a revoked key is still stored as approved if the gateway stopped before recounting. */
export const shownStatus = (hold: Hold): Hold["status"] => (votesNeeded(hold) > 0 ? "pending" : hold.status);

/** One line for each term. */
export function termLines(hold: Hold): string[] {
  const { terms, votes_needed } = hold;
  return terms.map(({ quorum, group }, at) => {
    const term = `${counted(quorum, "approval")}${group === undefined ? "" : ` from ${group}`}`;
    return shownStatus(hold) === "pending"
      ? `${term}: ${votes_needed[at] ? `${votes_needed[at]} still needed` : "met"}`
      : term;
  });
}

/** What later calls must share to be covered. */
export const reuseKeys = ({ terms }: Pick<Hold, "terms">): string =>
  [...new Set(terms.map(({ reuse }) => writeJson(reuse?.key ?? null)))].join(", ");

/** What an approval with `reuse` would cover, if one is allowed. */
export function reuseOffer(hold: Hold): string | undefined {
  if (hold.reuse_seconds === null) return undefined;
  const span = timeLeft({ expires_at: new Date(hold.reuse_seconds * 1000).toISOString() }, 0);
  return `later calls of this tool in this session with the key ${reuseKeys(hold)}, for ${span}`;
}

export function trackRecord({ evaluated, successes, success_lower_bound }: Outcomes): string {
  if (evaluated === 0) return "No outcomes reported";
  return `${successes} of ${evaluated} succeeded (at least ${Math.floor(success_lower_bound * 100)}%, with 95% confidence)`;
}

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** Such as `1 day` or `90 seconds`. */
export function windowText(seconds: number): string {
  const [unit, length] = UNITS.find(([, each]) => seconds % each === 0) ?? ["second", 1];
  return counted(seconds / length, unit);
}

export function describeUsage(usage: Hold["budgets"][number]): string {
  const { name, key, used, limit, amount } = usage;
  const spent = `${used} of ${limit} used in ${windowText(usage.window_seconds)}`;
  return `${name}, for ${JSON.stringify(key)}: ${spent}, and this call adds ${amount}${usage.exceeded ? " (over budget)" : ""}`;
}
