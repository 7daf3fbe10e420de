// `countersign init`

import { lstatSync, rmSync, writeFileSync } from "node:fs";
import { stringify } from "yaml";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { Name, shapeReader } from "../../base/json/shape.ts";
import { createLog } from "../../base/log.ts";
import { DEFAULT_FILE, loadSettings, parseSettings } from "../../base/settings/load.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { type FirstKeys, issueFirstKeys } from "../../identity/first-keys.ts";
import { PublicKeys } from "../../receipts/jwks.ts";
import { Ledger } from "../../receipts/ledger.ts";
import { Signer } from "../../receipts/signer.ts";
import { openBus } from "../../store/bus.ts";
import { openDatabase } from "../../store/database.ts";
import { fields } from "../output.ts";

interface Options {
  upstream?: string;
  profile: string;
}

const refusal = (message: string): CountersignError => new CountersignError("invalid_setting", message);

function settingsText({ upstream, profile }: Options): string {
  const scalar = (text: string): string => stringify(text, { lineWidth: 0 }).trimEnd();
  const provider = ["upstreams:", "  default:", `    url: ${scalar(upstream ?? "https://api.openai.com/v1")}`];
  return [
    "# Your provider. Its key comes from the variable COUNTERSIGN_UPSTREAM_KEY.",
    ...provider.map((line) => (upstream === undefined ? `# ${line}` : line)),
    "",
    "# A change to a profile takes effect without a restart.",
    "profiles:",
    `  ${scalar(profile)}:`,
    "    mode: observe # records a verdict for each call, and stops none",
    "    bindings:",
    '      "*": {} # every tool is left to the rules',
    "",
  ].join("\n");
}

/** Undefined if the store has keys already. */
async function makeKeys(settings: Settings, profile: string): Promise<FirstKeys | undefined> {
  const log = createLog("silent");
  const database = await openDatabase({ url: settings.database_url, dataDir: settings.data_dir, log });
  const bus = await openBus({ url: undefined, namespace: "", log });
  try {
    const signer = await Signer.open(settings);
    await new PublicKeys(database.db, bus, settings.distrusted_signing_keys).publish(signer);
    const ledger = new Ledger(database, signer, settings.limits.pending_commits);
    const agent = { principal: profile, profile };
    return await ledger.transact((tx, writes) => issueFirstKeys(tx, writes, { agent, adminKey: settings.admin_key }));
  } finally {
    await bus.close();
    await database.close();
  }
}

function describeKeys(keys: FirstKeys | undefined, { admin_key }: Settings, profile: string): string {
  if (!keys) {
    const command = `countersign keys create ${profile} --role agent --profile ${profile}`;
    return `The store has its keys already. Once the gateway runs, make the agent's with an admin key:\n  ${command}`;
  }
  const admin = admin_key === undefined ? keys.admin : "as in COUNTERSIGN_ADMIN_KEY";
  const shown = fields({ "  admin key": admin, "  agent key": keys.agent, "  approver key": keys.approver });
  return `These keys are shown only this once.\n${shown}`;
}

function nextSteps({ upstreams, host, port }: Settings): string {
  const provider = upstreams.default ? "Put your provider's key" : "Name your provider in that file, put its key";
  const steps = [
    `${provider} in COUNTERSIGN_UPSTREAM_KEY, and run: countersign serve`,
    `Give your agent the agent key and the base URL http://${host}:${port}/v1. \`countersign connect --help\` lists clients.`,
    "With the admin key in COUNTERSIGN_KEY, see what it calls: countersign tools",
    "Draft a policy from that: countersign policy init policy --from-traffic",
  ];
  return ["Next:", ...steps.map((step, at) => `  ${at + 1}. ${step}`)].join("\n");
}

export async function init(options: Options): Promise<void> {
  const { upstream, profile } = options;
  if (!/^\w[\w.-]*$/.test(profile) || !shapeReader(Name()).check(profile).ok || /^(admin|approver)$/i.test(profile)) {
    throw refusal("--profile must be a name of letters, digits, dots and dashes, other than admin and approver.");
  }
  if (upstream !== undefined) parseSettings({ upstreams: { default: { url: upstream } } }, () => "--upstream");
  const path = process.env.COUNTERSIGN_CONFIG || DEFAULT_FILE;
  if (lstatSync(path, { throwIfNoEntry: false })) {
    throw refusal(
      `${path} exists, and nothing was changed. To watch an agent, add a profile with \`mode: observe\` to it.`,
    );
  }
  try {
    writeFileSync(path, settingsText(options), { flag: "wx" });
  } catch (cause) {
    throw refusal(`Cannot write ${path}: ${messageOf(cause)}`);
  }
  try {
    const settings = loadSettings(process.env);
    const keys = await makeKeys(settings, profile);
    const wrote = `Wrote ${path}. Its profile ${profile} only observes: it stops no call.`;
    console.log([wrote, describeKeys(keys, settings, profile), nextSteps(settings)].join("\n\n"));
  } catch (error) {
    // So that the command can be run again.
    rmSync(path);
    throw error;
  }
}
