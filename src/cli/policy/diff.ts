// `countersign policy diff`

import { counted, visible } from "../../base/text.ts";
import { describeReason } from "../../base/verdict.ts";
import { openCandidate } from "../../workbench/build.ts";
import { type ChangeGroup, DIRECTIONS, type DiffReport, diffExport } from "../../workbench/ledger/diff.ts";
import { linesOf } from "../../workbench/ledger/read.ts";
import { Replays } from "../../workbench/ledger/replays.ts";
import { EXIT } from "../exit.ts";
import { printJson } from "../output.ts";
import { fileBytes, gatewayBytes, withProgress } from "../receipts/source.ts";
import type { RemoteOptions } from "../remote.ts";

interface Options extends RemoteOptions {
  from?: string;
  since?: Date;
  allowUnknown?: boolean;
  judgeMs: number;
}

function describeGroup({ direction, count, tool, from, to, was, now, receipts }: ChangeGroup): string {
  return [
    `${direction.toUpperCase()}  ${from} to ${to ?? "?"}  ${tool}  (${counted(count, "call")})`,
    ...(was ? [`  was   ${describeReason(was)}`] : []),
    `  ${to ? "now" : "why"}   ${describeReason(now)}`,
    `  see   ${receipts.join(" ")}`,
  ]
    .map(visible)
    .join("\n");
}

/** Why the candidate cannot be called safe, if so. */
function objection({ loosened, unknown, replayed }: DiffReport, allowUnknown: boolean): string | undefined {
  if (loosened > 0) return `The candidate loosens ${counted(loosened, "call")}.`;
  if (allowUnknown) return undefined;
  if (unknown > 0) {
    return `What the candidate does with ${counted(unknown, "call")} is not known. Run it as a shadow bundle to find out, or pass --allow-unknown.`;
  }
  return replayed > 0 ? undefined : "There is no receipt to replay. Pass --allow-unknown to accept that.";
}

export async function diff(path: string, options: Options): Promise<void> {
  const { from, since, allowUnknown = false, judgeMs, json } = options;
  const { bundle: candidate } = await openCandidate(path);
  const replays = new Replays(judgeMs);
  const lines = withProgress("Replayed", linesOf(from === undefined ? gatewayBytes(options) : fileBytes(from)));
  const report = await diffExport(lines, { candidate, replays, since }).finally(() => replays.close());
  const against = objection(report, allowUnknown);
  if (against) process.exitCode = EXIT.failed;
  if (json) return printJson({ passed: !against, ...report });

  const counts = [...DIRECTIONS, "unchanged" as const].map((kind) => `${report[kind]} ${kind}`);
  if (report.erased > 0) counts.push(`${report.erased} erased and not replayed`);
  const summary = `${counts.join(", ")}\n${against ?? "No call that was replayed is loosened."}`;
  console.log([...report.groups.map(describeGroup), summary].join("\n\n"));
}
