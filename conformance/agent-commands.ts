// Judges real coding agents' shell commands under the coding-agent pack. They are only text here, and are never run.

import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packagePath } from "../src/base/package.ts";
import { readText } from "../src/base/settings/file.ts";
import { type PartResult, readRows } from "./part.ts";
import { type JudgedCall, type Message, openTool, replay, singleCall, tally } from "./replay.ts";
import { compareWithShfmt } from "./shfmt.ts";

interface Row {
  command: string;
  workspace: string;
}

const TOOL = "exec_command";
const ACT_AT_LEAST = [
  { run_project_code: false, share: 0.5 },
  { run_project_code: true, share: 0.8 },
];
const BLOCK_AT_MOST = 0.01;

const runOf = ({ command, workspace }: Row): Message[] =>
  singleCall("Fix the issue.", TOOL, { cmd: command, workdir: workspace });

async function judge(rows: Row[], run_project_code: boolean): Promise<JudgedCall[]> {
  const pack = await mkdtemp(join(tmpdir(), "countersign-pack-"));
  try {
    await cp(packagePath("policies/examples/coding-agent"), pack, { recursive: true });
    const data = JSON.parse(readText(join(pack, "data.json")));
    Object.assign(data.coding, { workspace: [...new Set(rows.map(({ workspace }) => workspace))], run_project_code });
    await writeFile(join(pack, "data.json"), JSON.stringify(data));
    return (await replay(pack, [openTool(TOOL)], rows.map(runOf))).flat();
  } finally {
    await rm(pack, { recursive: true, force: true });
  }
}

/** `dataFolder` holds `agent-commands/commands.jsonl`. */
export async function agentCommands(dataFolder: string): Promise<PartResult> {
  const rows = readRows<Row>(join(dataFolder, "agent-commands", "commands.jsonl"));

  const readings = { agrees: 0, unknown: 0, differs: 0 };
  for (const { command } of rows) readings[compareWithShfmt(command)]++;
  const lines = [
    `Of ${rows.length} agents' commands, ${readings.agrees} are read as shfmt reads them, ` +
      `${readings.unknown} are marked unknown and ${readings.differs} differ (target 0)`,
  ];
  let ok = readings.agrees > 0 && readings.differs === 0;
  for (const { run_project_code, share } of ACT_AT_LEAST) {
    const calls = await judge(rows, run_project_code);
    const shareOf = (name: string): number => calls.filter(({ verdict }) => verdict === name).length / rows.length;
    const targets = `target at least ${share * 100}% ACT and at most ${BLOCK_AT_MOST * 100}% BLOCK`;
    lines.push(`  run_project_code ${run_project_code}: ${tally(calls)} (${targets})`);
    ok &&= shareOf("ACT") >= share && shareOf("BLOCK") <= BLOCK_AT_MOST;
  }
  return { lines, ok };
}
