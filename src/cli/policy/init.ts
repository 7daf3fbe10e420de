// `countersign policy init`

import { lstatSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { isServerName } from "../../base/settings/mcp.ts";
import { visibleLines } from "../../base/text.ts";
import { packFiles, starterFiles } from "../../workbench/starter.ts";
import { readTools, type ToolDefinition } from "../../workbench/tools.ts";
import type { RemoteOptions } from "../remote.ts";

function writeNew(files: { path: string; text: string }[]): void {
  const taken = files.filter(({ path }) => lstatSync(path, { throwIfNoEntry: false })).map(({ path }) => path);
  if (taken.length > 0)
    throw new Error(`it already has ${taken.join(", ")}. Nothing was written; choose another folder`);
  for (const { path } of files) mkdirSync(dirname(path), { recursive: true });
  for (const { path, text } of files) writeFileSync(path, text, { flag: "wx" });
}

async function toolsFrom(source: string): Promise<ToolDefinition[]> {
  if (!isServerName(source) || statSync(source, { throwIfNoEntry: false })?.isFile()) return readTools(source);
  return (await import("./server-tools.ts")).serverTools(source);
}

interface Options extends RemoteOptions {
  tools?: string;
  pack?: string;
  fromTraffic?: boolean;
  profile?: string;
}

async function textsFor(options: Options): Promise<Record<string, string>> {
  const { tools, pack, fromTraffic } = options;
  if (pack !== undefined) return packFiles(pack);
  if (!fromTraffic) return starterFiles(tools === undefined ? undefined : await toolsFrom(tools));
  const [{ readTraffic }, { draftFiles }] = await Promise.all([
    import("./traffic.ts"),
    import("../../workbench/draft/draft.ts"),
  ]);
  return draftFiles(await readTraffic(options));
}

export async function init(dir: string, options: Options): Promise<void> {
  const { tools, fromTraffic } = options;
  const texts = await textsFor(options);
  const files = Object.entries(texts)
    .map(([name, text]) => ({ path: join(dir, name), text }))
    .filter(({ path }) => tools === undefined || !path.endsWith("tools.json") || resolve(path) !== resolve(tools));
  try {
    writeNew(files);
  } catch (cause) {
    throw new CountersignError("invalid_setting", `Cannot start a policy in ${dir}: ${messageOf(cause)}.`);
  }
  const quoted = /^[\w./-]+$/.test(dir) ? dir : JSON.stringify(dir);
  const written = files.map(({ path }) => `  ${path}`).sort();
  const next = fromTraffic
    ? [
        "Check each line that says GUESS, and then:",
        `  countersign policy test ${quoted}`,
        `  countersign policy diff ${quoted} --settings ${quoted}/countersign.yaml`,
      ]
    : [`Next: countersign policy test ${quoted}`];
  console.log(visibleLines(["Wrote", ...written, "", ...next].join("\n")));
}
