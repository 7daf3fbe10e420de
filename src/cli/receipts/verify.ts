// `countersign receipts verify`

import { GatewayClient } from "../../api/client.ts";
import { outboundFetch } from "../../base/http/proxy.ts";
import { readUserFile } from "../../base/settings/file.ts";
import { counted, visible } from "../../base/text.ts";
import { isUrl } from "../../policy/fetch.ts";
import { TrustedKeys } from "../../receipts/verify.ts";
import { type AuditReport, auditExport, checkpointIn } from "../../workbench/ledger/audit.ts";
import { linesOf } from "../../workbench/ledger/read.ts";
import { Replays } from "../../workbench/ledger/replays.ts";
import { EXIT } from "../exit.ts";
import { fields, printJson } from "../output.ts";
import { fileBytes, withProgress } from "./source.ts";

interface Options {
  jwks: string;
  checkpoint?: string;
  judgeMs: number;
  json?: boolean;
}

async function readKeys(source: string): Promise<TrustedKeys> {
  const jwks = isUrl(source) ? await new GatewayClient(source, "", outboundFetch).get("") : readUserFile(source).value;
  return new TrustedKeys(jwks, source);
}

function describe(report: AuditReport, earlier: string | undefined): string {
  const { checkpoint, problems, problem_count } = report;
  const some = (count: number, why: string): string | undefined => (count > 0 ? `${count} ${why}` : undefined);
  const summary = fields({
    tenant: checkpoint?.tenant,
    exported: checkpoint ? new Date(checkpoint.iat * 1000).toISOString() : undefined,
    entries: `${report.entries} in ${counted(report.chains, "chain")}`,
    reproduced: counted(report.reproduced, "verdict"),
    erased: some(report.erased, "checked by signature and chain alone"),
    unparsed: some(report.unparsed, "whose arguments did not parse, so that no rule ran"),
    "rules failed": some(report.rules_failed, "held because their rules failed or timed out at the time"),
  });
  if (problem_count === 0) {
    return `${summary}\n\nVerified.${earlier ? ` Nothing was lost since ${visible(earlier)}.` : ""}`;
  }
  const lines = problems.map(({ line, id, message }) => visible(`line ${line}: ${id ? `${id}: ` : ""}${message}`));
  const more = problem_count > problems.length ? `, of which the first ${problems.length} are shown` : "";
  return `${lines.join("\n")}\n\n${summary}\n\nNOT verified: ${counted(problem_count, "problem")}${more}.`;
}

export async function verify(file: string, { jwks, checkpoint, judgeMs, json }: Options): Promise<void> {
  const keys = await readKeys(jwks);
  const earlier =
    checkpoint === undefined ? undefined : await checkpointIn(linesOf(fileBytes(checkpoint)), keys, checkpoint);
  const replays = new Replays(judgeMs);
  const lines = withProgress("Verified", linesOf(fileBytes(file)));
  const report = await auditExport(lines, { keys, replays, earlier }).finally(() => replays.close());
  const verified = report.problem_count === 0;
  if (json) printJson({ verified, ...report });
  else console.log(describe(report, checkpoint));
  if (!verified) process.exitCode = EXIT.failed;
}
