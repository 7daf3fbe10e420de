// `countersign connect`. The settings go to standard output, so that they can be saved, and the steps to standard error.

import { text } from "node:stream/consumers";
import { stringify } from "yaml";
import { CountersignError } from "../../base/errors.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { printJson } from "../output.ts";
import { gatewayUrl, type RemoteOptions } from "../remote.ts";
import { AGENT_KEY, CLIENT_SETUPS, type ClientName, type ClientSetup } from "./clients.ts";

function instructions(client: ClientName, url: string, { file, profile, steps }: ClientSetup): string {
  const all = [
    `Add this profile to the gateway's settings. Calls that no rule allows are held:\n${stringify({ profiles: { [client]: profile } }).trimEnd()}`,
    `With an admin key, make the agent's key, with the profile that governs it:\ncountersign keys create ${client} --role agent --profile ${client}`,
    `Where the agent runs, keep every other key of the gateway out of its reach:\nunset COUNTERSIGN_KEY\nexport ${AGENT_KEY}=THE_NEW_KEY`,
    file
      ? `Save the settings above, which name ${url}, in ${file}, beside any that it has.`
      : "Run the lines above there.",
    ...steps,
  ];
  return all.map((step, at) => `\n${at + 1}. ${step.replaceAll("\n", "\n     ")}`).join("\n");
}

function modelsIn(catalogue: string): JsonObject[] | undefined {
  try {
    const { models } = JSON.parse(catalogue);
    return models.length > 0 && models.every(isObject) ? models : undefined;
  } catch {
    return undefined;
  }
}

/** Codex has no setting that turns code mode off: its catalogue chooses for each model. */
async function printDirectModels(client: ClientName): Promise<void> {
  if (client !== "codex") throw new CountersignError("invalid_setting", "--models is only for codex.");
  const models = process.stdin.isTTY ? undefined : modelsIn(await text(process.stdin));
  if (!models) {
    const message = "--models needs Codex's catalogue on standard input. Pipe `codex debug models --bundled` into it.";
    throw new CountersignError("invalid_setting", message);
  }
  printJson({ models: models.map((model) => ({ ...model, tool_mode: "direct" })) });
}

export async function printSetup(client: ClientName, options: RemoteOptions & { models?: boolean }): Promise<void> {
  if (options.models) return printDirectModels(client);
  const url = gatewayUrl(options);
  const setup = CLIENT_SETUPS[client](url);
  if (options.json) return printJson(setup);
  console.log(setup.settings);
  console.error(instructions(client, url, setup));
}
