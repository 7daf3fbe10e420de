// `npm run faults`: breaks real processes under load, and prints what held.

import { Argument, program } from "commander";
import { positiveInteger } from "../src/cli/options.ts";
import { fields } from "../src/cli/output.ts";
import { budgetRace } from "./scenarios/budgets.ts";
import { databaseStopped } from "./scenarios/database.ts";
import { diskFull } from "./scenarios/disk.ts";
import { frozenPrincipal } from "./scenarios/freeze.ts";
import { growth } from "./scenarios/growth.ts";
import { kills } from "./scenarios/kills.ts";
import { limits } from "./scenarios/limits.ts";
import { mcpKills } from "./scenarios/mcp-kills.ts";
import { overload } from "./scenarios/overload.ts";
import { redisStopped } from "./scenarios/redis.ts";
import { rollingRestart } from "./scenarios/rolling.ts";
import { soak } from "./scenarios/soak.ts";
import { type Figures, Rig } from "./support/rig.ts";

type Scenario = (rig: Rig, options: { short?: boolean; minutes: number }) => Promise<Figures>;

const USUAL: Record<string, Scenario> = {
  "kills-embedded": (rig, { short }) => kills(rig, "embedded", short ? 4 : 50),
  "kills-postgres": (rig, { short }) => kills(rig, "postgres", short ? 4 : 50),
  "mcp-kills-embedded": (rig, { short }) => mcpKills(rig, "embedded", short ? 4 : 50),
  "mcp-kills-postgres": (rig, { short }) => mcpKills(rig, "postgres", short ? 4 : 50),
  budgets: (rig, { short }) => budgetRace(rig, short ? 2 : 6),
  "postgres-stopped": (rig, { short }) => databaseStopped(rig, short ? 1.5 : 10),
  "disk-embedded": (rig, { short }) => diskFull(rig, "embedded", short ? 1 : 5),
  "disk-postgres": (rig, { short }) => diskFull(rig, "postgres", short ? 1 : 5),
  "redis-stopped": (rig, { short }) => redisStopped(rig, short ? 1 : 10),
  freeze: (rig, { short }) => frozenPrincipal(rig, short ? 2 : 10),
  "rolling-restart": (rig, { short }) => rollingRestart(rig, short ? 1 : 5),
  limits: (rig, { short }) => limits(rig, short ? 8 : 32),
  overload: (rig, { short }) => overload(rig, short === true),
  growth: (rig, { short }) => growth(rig, short ? 0.3 : 1.5),
};

const SCENARIOS: Record<string, Scenario> = {
  ...USUAL,
  "soak-embedded": (rig, { minutes }) => soak(rig, "embedded", minutes),
  "soak-postgres": (rig, { minutes }) => soak(rig, "postgres", minutes),
};

program
  .name("npm run faults --")
  .addArgument(new Argument("[scenarios...]", "default: all but the soaks").choices(Object.keys(SCENARIOS)))
  .option("--short", "fewer kills and shorter outages")
  .option("--minutes <count>", "length of a soak", positiveInteger, 15)
  .parse();

let rig: Rig | undefined;
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => rig?.close().finally(() => process.exit(1)));

for (const name of program.args.length > 0 ? program.args : Object.keys(USUAL)) {
  console.log(`\n${name}`);
  const began = performance.now();
  rig = new Rig();
  try {
    const figures = await (SCENARIOS[name] as Scenario)(rig, program.opts());
    console.log(fields({ ...figures, passed: `in ${Math.round((performance.now() - began) / 1000)} s` }));
  } catch (error) {
    console.error("  FAILED", error);
    console.error(rig.logs());
    process.exitCode = 1;
  } finally {
    await rig.close();
  }
}
