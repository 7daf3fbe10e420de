// Reads from a gateway what `countersign policy init --from-traffic` drafts from.

import { CountersignError } from "../../base/errors.ts";
import type { PolicyInput } from "../../policy/input.ts";
import type { SeenTool } from "../../receipts/inventory/shapes.ts";
import { type Receipt, searchableName } from "../../receipts/receipt.ts";
import type { Page } from "../../store/page.ts";
import type { Traffic } from "../../workbench/draft/draft.ts";
import { connect, type RemoteOptions } from "../remote.ts";

const SAMPLED = 20;

function chosenProfile(observed: string[], wanted: string | undefined): string {
  if (wanted === undefined ? observed.length === 1 : observed.includes(wanted))
    return wanted ?? (observed[0] as string);
  const message =
    observed.length === 0
      ? "No tool has been observed yet. Send the agent's requests with a key whose profile has `mode: observe`."
      : `Pass --profile with one of those under which tools were observed: ${observed.join(", ")}.`;
  throw new CountersignError("invalid_setting", message);
}

export async function readTraffic(options: RemoteOptions & { profile?: string }): Promise<Traffic> {
  const client = await connect(options);
  const all = await client.list<SeenTool>("/v1/tools");
  const profile = chosenProfile([...new Set(all.items.flatMap(({ profiles }) => profiles))].sort(), options.profile);
  // Another profile may have a tool of the same name.
  const { items } = await client.list<SeenTool>("/v1/tools", { profile });
  return {
    profile,
    tools: items.flatMap(({ definition }) => definition ?? []),
    async sample(name) {
      const principal = items.find((tool) => tool.name === searchableName(name))?.callers[0]?.principal;
      if (principal === undefined) return [];
      const page = await client.get<Page<Receipt>>("/v1/receipts", { tool: name, principal, limit: SAMPLED });
      return page.items.flatMap(({ input }) => (input as PolicyInput | null) ?? []);
    },
  };
}
