// A long run of the properties: `npm run properties -- CASES [SEED]`, on a gateway with rules of every kind.

import { randomInt } from "node:crypto";
import { printFinding } from "../src/cli/conform/conform.ts";
import { DEMO_BUNDLE } from "../src/policy/shipped.ts";
import { conform, PROPERTIES } from "../src/testing/conform/run.ts";
import { conformSettings, NAME } from "../src/testing/conform/settings.ts";
import { startGateway } from "../src/testing/gateway.ts";
import { startModel } from "../src/testing/model.ts";

const [cases = 100_000, seed = randomInt(100_000_000)] = process.argv.slice(2).map(Number);
if (!(cases >= 1 && Number.isInteger(seed))) throw new Error("Usage: npm run properties -- [CASES] [SEED]");

const model = await startModel();
const settings = {
  database_url: process.env.DATABASE_URL,
  rules: { bundle: DEMO_BUNDLE },
  ...conformSettings({ modelUrl: model.url, modelName: "scripted", tenant: NAME }),
};
const gateway = await startGateway({ settings, model, checkReplies: true });
const { url, admin } = gateway;
const runs = Math.ceil(cases / PROPERTIES.length);
console.log(`Seed ${seed}`);
const given = { url, key: admin.key, model, runs, seed, onFinding: printFinding };
const { findings } = await conform(given).finally(() => Promise.all([gateway.close(), model.close()]));
console.log(`${findings.reduce((sum, each) => sum + each.cases, 0)} cases in ${Math.round(process.uptime())} s`);
if (findings.some(({ status }) => status !== "held")) process.exitCode = 1;
