// `countersign policy diff`

import { existsSync } from "node:fs";
import { join } from "node:path";
import { CountersignError } from "../../base/errors.ts";
import { DEFAULT_FILE, loadProfiles } from "../../base/settings/load.ts";
import { counted, visible } from "../../base/text.ts";
import { describeReason } from "../../base/verdict.ts";
import type { Bundle } from "../../policy/bundle.ts";
import { isUrl } from "../../policy/fetch.ts";
import { openCandidate } from "../../workbench/build.ts";
import type { Candidate } from "../../workbench/ledger/candidate.ts";
import { type ChangeGroup, DIRECTIONS, type DiffReport, diffExport } from "../../workbench/ledger/diff.ts";
import type { ForecastReport } from "../../workbench/ledger/forecast.ts";
import { linesOf } from "../../workbench/ledger/read.ts";
import { Replays } from "../../workbench/ledger/replays.ts";
import { EXIT } from "../exit.ts";
import { printJson } from "../output.ts";
import { fileBytes, gatewayBytes, withProgress } from "../receipts/source.ts";
import type { RemoteOptions } from "../remote.ts";

interface Options extends RemoteOptions {
  from?: string;
  since?: Date;
  settings?: string;
  profile?: string;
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

function describeForecast({ allowed, held, blocked, groups }: ForecastReport): string[] {
  const total = allowed + held + blocked;
  if (total === 0) return [];
  const described = groups.map(({ fate, tool, count, reason, receipts }) =>
    [
      `${fate.toUpperCase()}  ${tool}  (${counted(count, "call")})`,
      `  why   ${describeReason(reason)}`,
      `  see   ${receipts.join(" ")}`,
    ]
      .map(visible)
      .join("\n"),
  );
  return [
    ...described,
    `Of ${counted(total, "observed call")}, the candidate would have allowed ${allowed}, held ${held} and blocked ${blocked}.`,
  ];
}

/** A profile's own bundle judges its calls, unless `--profile` says that the rules are meant for it. */
async function candidateOf(path: string, { settings: file, profile }: Options): Promise<Candidate> {
  const settings = file === undefined ? undefined : loadProfiles(file, process.env);
  if (!settings && existsSync(join(path, DEFAULT_FILE))) {
    console.error(
      `Each call keeps the binding that it had. To use the folder's ${DEFAULT_FILE}, pass it with --settings.`,
    );
  }
  const own = new Map<string, Bundle>();
  for (const [name, { bundle }] of profile === undefined ? Object.entries(settings?.profiles ?? {}) : []) {
    if (bundle === undefined) continue;
    if (isUrl(bundle)) {
      throw new CountersignError(
        "invalid_setting",
        `The profile ${JSON.stringify(name)} has its bundle at a URL. Compare one profile at a time, with --profile.`,
      );
    }
    own.set(name, (await openCandidate(bundle)).bundle);
  }
  return { bundle: (await openCandidate(path)).bundle, settings, own };
}

/** Why the candidate cannot be called safe, if so. */
function objection({ loosened, unknown, replayed, groups }: DiffReport, allowUnknown: boolean): string | undefined {
  if (loosened > 0) return `The candidate loosens ${counted(loosened, "call")}.`;
  if (allowUnknown) return undefined;
  if (unknown > 0) {
    const advice = groups.some(({ now }) => now.code === "usage_missing")
      ? "A new budget may hold or block calls that ran. To accept that, pass"
      : "Run it as a shadow bundle to find out, or pass";
    return `What the candidate does with ${counted(unknown, "call")} is not known. ${advice} --allow-unknown.`;
  }
  return replayed > 0 ? undefined : "There is no receipt to replay. Pass --allow-unknown to accept that.";
}

export async function diff(path: string, options: Options): Promise<void> {
  const { from, since, allowUnknown = false, judgeMs, json, profile } = options;
  const candidate = await candidateOf(path, options);
  const replays = new Replays(judgeMs);
  const lines = withProgress("Replayed", linesOf(from === undefined ? gatewayBytes(options) : fileBytes(from)));
  const report = await diffExport(lines, { candidate, replays, since, profile }).finally(() => replays.close());
  const against = objection(report, allowUnknown);
  if (against) process.exitCode = EXIT.failed;
  if (json) return printJson({ passed: !against, ...report });

  const counts = [...DIRECTIONS, "unchanged" as const].map((kind) => `${report[kind]} ${kind}`);
  if (report.erased > 0) counts.push(`${report.erased} erased and not replayed`);
  const unsure =
    report.unknown > 0 ? ` What the candidate does with ${counted(report.unknown, "call")} is not known.` : "";
  const summary = `${counts.join(", ")}\n${against ?? `No call that was replayed is loosened.${unsure}`}`;
  const forecast = describeForecast(report.observed);
  const onlyObserved = forecast.length > 0 && report.groups.length + report.unchanged + report.erased === 0;
  console.log([...report.groups.map(describeGroup), ...forecast, ...(onlyObserved ? [] : [summary])].join("\n\n"));
}
