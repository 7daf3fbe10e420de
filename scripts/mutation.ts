// Mutation testing of the code that decides whether a call leaves. Fails unless the tests kill 90% in each area.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Argument, Command } from "commander";
import { packagePath } from "../src/base/package.ts";

/** No test here starts a gateway, so that a mutant costs a second or less. Only `profiles` needs a database. */
const AREAS = {
  verdict: { mutate: ["src/judge/verdict.ts", "src/judge/doubts.ts"], tests: ["test/judge/verdict.test.ts"] },
  leaving: { mutate: ["src/judge/disposition.ts"], tests: ["test/judge/verdict.test.ts"] },
  contract: {
    mutate: ["src/contract/!(profile-source).ts", "src/judge/selection.ts", "src/protocols/chat/{request,finish}.ts"],
    tests: ["test/contract/*.test.ts", "test/judge/selection.test.ts"],
  },
  profiles: { mutate: ["src/contract/profile-source.ts"], tests: ["test/rollout/profile-source.test.ts"] },
  withholding: {
    mutate: ["src/pipeline/{outcome,notice}.ts", "src/protocols/chat/{withhold,content,tokens}.ts"],
    tests: ["test/pipeline/notice.test.ts", "test/protocols/chat/withhold.test.ts"],
  },
  envelope: { mutate: ["src/protocols/{,chat/}hidden-calls.ts"], tests: ["test/protocols/chat/hidden-calls.test.ts"] },
  streams: {
    mutate: ["src/protocols/chat/stream/{governed,gate,calls,assembly,chunk}.ts"],
    tests: ["test/protocols/chat/gate.test.ts", "test/protocols/chat/stream-events.test.ts"],
  },
  responses: {
    mutate: ["src/protocols/responses/stream/{governed,output,source}.ts"],
    tests: ["test/protocols/responses/gate.test.ts"],
  },
  messages: {
    mutate: ["src/protocols/messages/stream/{governed,gate,envelope}.ts"],
    tests: ["test/protocols/messages/gate.test.ts"],
  },
  holds: {
    mutate: ["src/approvals/state-machine.ts", "src/approvals/terms.ts"],
    tests: ["test/approvals/machine*.test.ts"],
  },
  joining: { mutate: ["src/approvals/matching.ts"], tests: ["test/approvals/matching.test.ts"] },
  settling: { mutate: ["src/pipeline/settlement.ts"], tests: ["test/pipeline/settlement.test.ts"] },
};
type Area = keyof typeof AREAS;

const TARGET = 0.9;
const STRYKER = "9.6.1";
const TOOL = packagePath(`.tools/stryker-${STRYKER}`);
const MODULES = join(TOOL, "node_modules/@stryker-mutator");

const run = (program: string, ...words: string[]) =>
  execFileSync(program, words, { cwd: packagePath("."), stdio: "inherit" });

/** Without its peers, so that it uses the project's own vitest. */
function install(): void {
  const packages = ["core", "vitest-runner"].map((name) => `@stryker-mutator/${name}@${STRYKER}`);
  run("npm", "install", "--prefix", TOOL, "--legacy-peer-deps", "--ignore-scripts", "--no-audit", ...packages);
}

function measure(area: Area, concurrency: number): { line: string; ok: boolean } {
  const file = (ending: string): string => join(TOOL, `${area}.${ending}`);
  // Each mutant imports everything again, so libraries of many files are bundled first.
  const deps = { optimizer: { ssr: { enabled: true, include: ["@sinclair/typebox", "yaml", "uuid"] } } };
  const test = { include: AREAS[area].tests, isolate: false, deps };
  writeFileSync(file("vitest.mjs"), `export default ${JSON.stringify({ test })};`);
  const settings = {
    mutate: AREAS[area].mutate,
    testRunner: "vitest",
    plugins: [join(MODULES, "vitest-runner/dist/src/index.js")],
    vitest: { configFile: file("vitest.mjs") },
    concurrency,
    // A timeout counts as a kill, so only an endless loop should reach it.
    timeoutMS: 30_000,
    tempDirName: ".tools/mutants",
    ignorePatterns: [".tools", ".countersign"],
    // Stryker would read the real one with an API that TypeScript 7 lacks.
    tsconfigFile: "none",
    disableTypeChecks: false,
    reporters: ["clear-text", "progress", "json"],
    clearTextReporter: { logTests: false, reportTests: false },
    jsonReporter: { fileName: file("report.json") },
  };
  writeFileSync(file("stryker.json"), JSON.stringify(settings));
  run(process.execPath, join(MODULES, "core/bin/stryker.js"), "run", file("stryker.json"));

  const report: { files: Record<string, { mutants: { status: string }[] }> } = JSON.parse(
    readFileSync(file("report.json"), "utf8"),
  );
  const mutants = Object.values(report.files).flatMap((each) => each.mutants);
  const killed = mutants.filter(({ status }) => status === "Killed" || status === "Timeout").length;
  const share = killed / mutants.length;
  return { line: `${area}: ${killed} of ${mutants.length} killed (${(share * 100).toFixed(1)}%)`, ok: share >= TARGET };
}

new Command("npm run mutation --")
  .addArgument(new Argument("[areas...]", "default: all").choices(Object.keys(AREAS)))
  .option("--concurrency <count>", "mutants tested at once", Number, 1)
  .action((chosen: Area[], { concurrency }) => {
    if (!existsSync(MODULES)) install();
    const results = (chosen.length > 0 ? chosen : (Object.keys(AREAS) as Area[])).map((area) =>
      measure(area, concurrency),
    );
    for (const { line, ok } of results) console.log(ok ? line : `${line}, short of ${TARGET * 100}%`);
    if (results.some(({ ok }) => !ok)) process.exitCode = 1;
  })
  .parse();
