// `countersign tools`

import { notFound } from "../../base/errors.ts";
import { unmarkNumbers } from "../../base/json/value.ts";
import { counted, visible, visibleLines } from "../../base/text.ts";
import { HOSTED, type SeenTool, type UnjudgedRequests } from "../../receipts/inventory/shapes.ts";
import { type Cell, preview, printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

type Volume = SeenTool["callers"][number] | SeenTool;

const VOLUME: Record<string, (item: Volume) => Cell> = {
  calls: ({ calls }) => calls,
  act: ({ ACT }) => ACT,
  ask: ({ ASK }) => ASK,
  block: ({ BLOCK }) => BLOCK,
};

function show(tool: SeenTool): string {
  const definition = tool.definition
    ? visibleLines(unmarkNumbers(JSON.stringify(tool.definition, null, 2)))
    : "Its definition is not known, since no request that was observed has offered it.";
  const callers = table(tool.callers, { caller: ({ principal }) => principal, ...VOLUME });
  return `${definition}\n\n${tool.callers.length > 0 ? callers : "It has not been called."}`;
}

function list(items: SeenTool[]): string {
  if (items.length === 0) return "No tool has been seen yet.";
  return table(items, {
    tool: ({ name }) => name,
    ...VOLUME,
    callers: ({ callers }) => preview(callers.map(({ principal }) => principal).join(", ")),
    description: ({ definition }) =>
      definition?.kind === HOSTED
        ? "the provider runs it, unjudged"
        : preview(definition?.description?.split("\n")[0] ?? ""),
  });
}

export async function tools(
  name: string | undefined,
  options: RemoteOptions & { profile?: string; since?: Date },
): Promise<void> {
  const { profile, since, json } = options;
  const client = await connect(options);
  const { items } = await client.list<SeenTool>("/v1/tools", { profile, since: since?.toISOString() });
  if (name !== undefined) {
    const tool = items.find((each) => each.name === name);
    if (!tool) throw notFound("tool", name);
    return json ? printJson(tool) : console.log(show(tool));
  }
  items.sort((a, b) => b.calls - a.calls);
  const { items: unjudged } = await client.get<UnjudgedRequests>("/v1/tools/unjudged", { profile });
  if (json) return printJson({ items, unjudged });
  console.log(list(items));
  for (const { profile: under, count, code, message, seen_at } of unjudged) {
    const what = `${counted(count, "request")} under ${under} could not be judged (${code}), last at ${seen_at}`;
    console.log(`\n${visible(what)}:\n  ${visible(message)}`);
  }
}
