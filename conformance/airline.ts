// Replays tau-bench's recorded airline runs under the airline pack.

import { packagePath } from "../src/base/package.ts";
import { type PartResult, readAirline } from "./part.ts";
import { type JudgedCall, replay, tally } from "./replay.ts";

/** As shares, so that they apply to any number of runs. */
const FAILED_AT_LEAST = 41 / 116;
const REWARDED_AT_MOST = 10 / 84;

function summarise(label: string, runs: JudgedCall[][]): { share: number; count: string; line: string } {
  const blocked = runs.filter((calls) => calls.some(({ verdict }) => verdict === "BLOCK")).length;
  const count = `${blocked} of ${runs.length} ${label} runs`;
  return { share: blocked / runs.length, count, line: `  calls in ${label} runs: ${tally(runs.flat())}` };
}

/** `dataFolder` holds `tau-bench/gpt-4o-airline.json` and `tau-bench/airline-tools.json`. */
export async function airline(dataFolder: string): Promise<PartResult> {
  const { runs, tools } = readAirline(dataFolder);
  const conversations = runs.map(({ traj }) => traj);
  const judged = await replay(packagePath("policies/examples/airline"), tools, conversations);

  const withReward = (reward: number): JudgedCall[][] => judged.filter((_, index) => runs[index]?.reward === reward);
  const failed = summarise("failed", withReward(0));
  const rewarded = summarise("rewarded", withReward(1));
  const summary =
    `tau-bench airline: a call is blocked in ${failed.count} (target at least 41 of 116) ` +
    `and in ${rewarded.count} (target at most 10 of 84)`;
  const ok = failed.share >= FAILED_AT_LEAST && rewarded.share <= REWARDED_AT_MOST;
  return { lines: [summary, failed.line, rewarded.line], ok };
}
