// `countersign demo`

import { type Gateway, startGateway } from "../../testing/gateway.ts";
import { fields } from "../output.ts";
import { interrupted } from "../signals.ts";
import { GUARDED, showInjection } from "./injection.ts";
import { SETTINGS_WITH_MCP, showMcp } from "./mcp.ts";
import { ask, type DemoClients, heading, newClients, script, TOOLS, tour } from "./tour.ts";

async function invite({ url, admin }: Gateway, { agent, approvers }: DemoClients): Promise<void> {
  await ask(agent, "Refund 320 on order B-42");
  const keys = Object.entries({ ...approvers, "support-bot": agent, admin }).map(([name, { key }]) => [name, key]);
  const messages = [{ role: "user", content: "Refund 180 on order C-3" }];
  console.log(`That call is waiting there, with a refund that needs both finance keys. Sign in with one.\n
${fields(Object.fromEntries(keys))}

Ask for more:

curl ${url}/v1/chat/completions -H 'Content-Type: application/json' \\
  -H 'Authorization: Bearer ${agent.key}' \\
  -d '${JSON.stringify({ model: "scripted", messages, tools: TOOLS.slice(-1) })}'

Ctrl-C ends the demo and removes its folder.`);
}

export async function demo(): Promise<void> {
  const stop = interrupted();
  console.log("Starting the real gateway in a temporary folder, with the Rego rules of policies/demo.");
  console.log("The model is scripted: no language model is involved, and nothing leaves this machine.");
  const profiles = { ...SETTINGS_WITH_MCP.profiles, guarded: GUARDED };
  const gateway = await startGateway({ settings: { ...SETTINGS_WITH_MCP, profiles } });
  try {
    gateway.model.respond = script;
    const clients = await newClients(gateway);
    await tour(gateway, clients);
    await showMcp(gateway, clients);
    await showInjection(gateway);
    heading(`The console is at ${gateway.url}/console`);
    if (!process.stdin.isTTY || !process.stdout.isTTY)
      return console.log("In a terminal the demo stays up for exploring.");
    await invite(gateway, clients);
    await stop;
  } finally {
    await gateway.close();
  }
}
