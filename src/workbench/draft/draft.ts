// The files of a policy folder that is drafted from observed traffic.

import { readFileSync } from "node:fs";
import { stringify } from "yaml";
import { writeJson } from "../../base/json/value.ts";
import { findSecrets } from "../../base/secrets.ts";
import { DEFAULT_FILE } from "../../base/settings/load.ts";
import type { ProfileBinding } from "../../base/settings/profiles.ts";
import { loadBundle } from "../../policy/bundle.ts";
import type { PolicyInput } from "../../policy/input.ts";
import { DEFAULT_BUNDLE } from "../../policy/shipped.ts";
import { HOSTED, type SeenDefinition } from "../../receipts/inventory/shapes.ts";
import { casesText, toolsText } from "../starter.ts";
import type { CaseInput } from "../test/cases.ts";
import { LocalJudge } from "../test/judge.ts";
import type { ToolDefinition } from "../tools.ts";
import { type Guess, guessBinding, isPlainName } from "./guess.ts";

const CASES_PER_TOOL = 3;
const MAX_CASE_LENGTH = 2000;

export interface Traffic {
  profile: string;
  tools: SeenDefinition[];
  /** The inputs of some of the tool's receipts. */
  sample(tool: string): Promise<PolicyInput[]>;
}

const flow = (value: unknown): string => stringify(value, { collectionStyle: "flow", lineWidth: 0 }).trimEnd();

function settingsText({ profile, tools }: Traffic, guesses: Map<string, Guess>): string {
  const servers = [...new Set(tools.flatMap(({ mcp_server }) => mcp_server ?? []))];
  const hosted = tools.filter(({ kind, name }) => kind === HOSTED && isPlainName(name)).map(({ name }) => name);
  const aboutHosted = [
    "    # Its requests have tools that the provider runs unjudged, and are refused until you allow those:",
    `    # hosted_tools: ${flow(hosted)}`,
  ];
  return [
    "# A draft. Each GUESS comes from a tool's name, description and arguments, so check it against what the tool does.",
    "# Remove `verdict: ask` from a write to let it run when its targets are vouched for. With no targets, only links are checked.",
    "# Add `trusted: true` to a tool whose results no outsider can write.",
    "profiles:",
    `  ${flow(profile)}:`,
    "    mode: enforce",
    ...(servers.length > 0 ? [`    mcp_servers: ${flow(servers)}`] : []),
    ...(hosted.length > 0 ? aboutHosted : []),
    "    bindings:",
    ...Array.from(guesses, ([name, { binding, why }]) => `      ${flow(name)}: ${flow(binding)} # GUESS: ${why}`),
    '      "*": { verdict: ask } # any other tool',
    "",
  ].join("\n");
}

/** The folder may go into version control, so a call with a secret in it is passed over. */
function trialsOf(inputs: PolicyInput[], { targets }: ProfileBinding): CaseInput[] {
  const trials = inputs.map(({ call: { name, arguments: args }, last_user_message: said }) => {
    const vouches = targets?.some((target) => typeof args[target] === "string" && said?.includes(args[target]));
    return { call: { name, arguments: args }, ...(vouches && { facts: { last_user_message: said } }) };
  });
  const distinct = [...new Map(trials.map((trial) => [writeJson(trial), trial]))];
  const fit = distinct.filter(([text]) => text.length <= MAX_CASE_LENGTH && findSecrets(text).length === 0);
  // YAML would round a long number.
  return fit
    .flatMap(([text, trial]) => (JSON.stringify(JSON.parse(text)) === text ? trial : []))
    .slice(0, CASES_PER_TOOL);
}

/** By name. */
export async function draftFiles(traffic: Traffic): Promise<Record<string, string>> {
  const declared = traffic.tools.filter(({ kind }) => kind !== HOSTED);
  const guesses = new Map(
    declared.flatMap((tool) => (isPlainName(tool.name) ? [[tool.name, guessBinding(tool)] as const] : [])),
  );
  const bindings = Object.fromEntries(Array.from(guesses, ([name, { binding }]) => [name, binding]));
  const tools = declared.map(
    ({ name, description, parameters }): ToolDefinition => ({ name, description, parameters, annotations: {} }),
  );
  const judge = await LocalJudge.open(loadBundle(readFileSync(DEFAULT_BUNDLE)), tools);
  const cases: object[] = [];
  for (const [tool, { binding }] of guesses) {
    for (const [at, trial] of trialsOf(await traffic.sample(tool), binding).entries()) {
      const { verdict } = await judge.judge({ ...trial, bindings });
      cases.push({ name: `${tool} ${at + 1}`, ...trial, expect: verdict });
    }
  }
  const unknown = { name: "a tool that was never seen", call: { name: "never seen", arguments: {} }, expect: "ASK" };
  const comment = " Real calls, with the verdicts that the draft gives them. They may hold personal data.";
  return {
    [DEFAULT_FILE]: settingsText(traffic, guesses),
    "traffic.cases.yaml": casesText({ profile: traffic.profile, cases: [...cases, unknown] }, comment),
    ...(tools.length > 0 && { "tools.json": toolsText(tools) }),
  };
}
