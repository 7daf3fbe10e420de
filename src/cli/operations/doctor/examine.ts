// `countersign doctor`: checks everything that a gateway needs in order to start and serve. It changes nothing.

import { createLog } from "../../../base/log.ts";
import { invalidFile } from "../../../base/settings/file.ts";
import { type Environment, loadSettings } from "../../../base/settings/load.ts";
import type { Settings } from "../../../base/settings/settings.ts";
import { Contracts } from "../../../contract/contracts.ts";
import { SchemaChecker } from "../../../contract/schema/checker.ts";
import { openSandbox } from "../../../judge/sandbox.ts";
import { BundleSource } from "../../../policy/source.ts";
import { EXIT } from "../../exit.ts";
import { fields, printJson } from "../../output.ts";
import { httpFix } from "./causes.ts";
import { checkEmbedded, checkSigningKey, checkTls } from "./files.ts";
import { type CheckResult, failed, ok, type Result, warning } from "./finding.ts";
import { checkOidc, checkSlack } from "./people.ts";
import { checkMcpServer, checkPorts, checkPostgres, checkRedis, checkUpstream, proxyCheck } from "./services.ts";

type Check = (settings: Settings) => Result | Promise<Result>;

async function checkProfiles(settings: Settings): Promise<Result> {
  if (Object.keys(settings.profiles).length === 0) return ok("valid");
  const sandbox = openSandbox(settings.limits, createLog("silent"));
  const issues = await new Contracts(new SchemaChecker(sandbox), settings)
    .profileIssues()
    .finally(() => sandbox.close());
  return issues.length > 0 ? failed(invalidFile(issues, () => "settings")) : ok("valid");
}

async function checkBundles({ rules, profiles }: Settings): Promise<Result> {
  try {
    const source = await BundleSource.open({ settings: rules, log: createLog("silent"), beforeUse: async () => {} });
    await source.prepare(profiles).finally(() => source.close());
    const { active, shadow } = source.status();
    return ok(`${rules.bundle ? active.location : "the shipped one"} loads${shadow ? ", and so does the shadow" : ""}`);
  } catch (error) {
    const usual = "Correct `rules` in the settings or COUNTERSIGN_BUNDLE, or run `countersign policy build` again.";
    return failed(error, httpFix(rules.bundle ?? "", error, usual));
  }
}

function upstreamChecks({ upstreams }: Settings): Record<string, Check> {
  const named = Object.entries(upstreams).map(([name, upstream]): [string, Check] => [
    `upstream ${name}`,
    (settings) => checkUpstream(name, upstream, settings),
  ]);
  if (named.length > 0) return Object.fromEntries(named);
  return { upstream: () => warning("None is set, so chat answers 503.", "Set COUNTERSIGN_UPSTREAM_URL.") };
}

function mcpChecks({ mcp_servers }: Settings): Record<string, Check> {
  const names = Object.keys(mcp_servers);
  return Object.fromEntries(
    names.map((name): [string, Check] => [`mcp ${name}`, (settings) => checkMcpServer(name, settings)]),
  );
}

export async function examine(env: Environment): Promise<CheckResult[]> {
  let settings: Settings;
  try {
    settings = loadSettings(env);
  } catch (error) {
    return [
      { check: "settings", ...failed(error, "Correct that and run doctor again: the other checks need the settings.") },
    ];
  }
  const { oidc, slack } = settings;
  const proxy = proxyCheck(env);
  const checks: Record<string, Check> = {
    settings: checkProfiles,
    database: settings.database_url ? checkPostgres : checkEmbedded,
    redis: checkRedis,
    ...(proxy && { proxy }),
    ...upstreamChecks(settings),
    ...mcpChecks(settings),
    ...(oidc && { oidc: () => checkOidc(oidc, settings) }),
    ...(slack && { slack: () => checkSlack(slack, settings) }),
    bundle: checkBundles,
    "signing key": checkSigningKey,
    tls: checkTls,
    ports: checkPorts,
  };
  return Promise.all(
    Object.entries(checks).map(async ([check, run]) => ({
      check,
      ...(await Promise.resolve(settings).then(run).catch(failed)),
    })),
  );
}

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  const findings = await examine(process.env);
  const passed = findings.every(({ status }) => status !== "failed");
  if (!passed) process.exitCode = EXIT.failed;
  if (json) return printJson({ passed, findings });
  const rows = findings.map(({ check, status, message, fix }) => [
    `${status.padEnd("warning".length)}  ${check}`,
    [...message.split("\n"), ...(fix ? [`Fix: ${fix}`] : [])],
  ]);
  console.log(fields(Object.fromEntries(rows)));
}
