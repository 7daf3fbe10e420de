// Time and peak memory of `receipts export`, `receipts verify` and `policy diff`, on a ledger that a real gateway wrote.
// Run after a build: npx tsx bench/replay.ts [RECEIPTS]. It measures at half of them too, to show that memory is flat.

import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DEFAULT_BUNDLE, DEMO_BUNDLE } from "../src/policy/shipped.ts";
import { startGateway } from "../src/testing/gateway.ts";
import { MAIN } from "../test/support/command.ts";

const BATCH = 250;
const total = Number(process.argv[2] ?? 100_000);
/** Memory is sampled, because the peak that Linux reports for a child starts at its parent's. */
const REPORT_USAGE = `data:text/javascript,import { isMainThread } from "node:worker_threads";
  let peak = 0;
  const sample = () => (peak = Math.max(peak, process.memoryUsage.rss()));
  setInterval(sample, 50).unref();
  if (isMainThread) process.on("exit", () => console.error(JSON.stringify({ ...process.cpuUsage(), peak: sample() })))`;

const cwd = await mkdtemp(join(tmpdir(), "countersign-bench-"));
const profiles = { bench: { mode: "annotate", bindings: { "*": { policy_key: "support" } } } };
const gateway = await startGateway({ settings: { rules: { bundle: DEMO_BUNDLE }, profiles } });
const env = { COUNTERSIGN_URL: gateway.url, COUNTERSIGN_KEY: gateway.admin.key };

interface Measured {
  seconds: number;
  cpu_seconds: number;
  peak_mib: number;
}

/** `count` finds, in the command's report, how many receipts it dealt with. */
function measure(
  args: string[],
  receipts: number,
  count: (report: Record<string, number>) => number,
): Promise<Measured> {
  const started = performance.now();
  const command = ["--import", REPORT_USAGE, MAIN, ...args, "--json"];
  return new Promise((resolve, reject) => {
    execFile(process.execPath, command, { cwd, env }, (_error, stdout, stderr) => {
      if (!stdout || !(count(JSON.parse(stdout)) >= receipts)) return reject(new Error(stdout + stderr));
      const { peak, user, system } = JSON.parse(stderr.trimEnd().split("\n").at(-1) as string);
      resolve({
        seconds: Math.round((performance.now() - started) / 100) / 10,
        cpu_seconds: Math.round((user + system) / 1e5) / 10,
        peak_mib: Math.round(peak / 2 ** 20),
      });
    });
  });
}

try {
  await writeFile(join(cwd, "keys.json"), (await gateway.admin.get("/.well-known/jwks.json")).text);
  const agent = await gateway.admin.newKey({ principal: "bench", roles: ["agent"], profile: "bench" });
  const rows: Record<string, Measured> = {};
  let made = 0;
  for (const size of [total / 2, total]) {
    for (; made < size; made += BATCH) {
      const tool_calls = Array.from({ length: BATCH }, (_, at) => ({
        id: `call_${at}`,
        function: { name: "issue_refund", arguments: { order_id: `A-${made + at}`, amount: (made + at * 7) % 600 } },
      }));
      const tools = [{ function: { name: "issue_refund" } }];
      const { status, text } = await agent.post("/v1/tool-calls/assess", { tools, tool_calls });
      if (status !== 200) throw new Error(text);
    }
    rows[`export ${made}`] = await measure(["receipts", "export", "--out", "ledger"], made, (report) => report.entries);
    const verify = ["receipts", "verify", "ledger", "--jwks", "keys.json"];
    rows[`verify ${made}`] = await measure(verify, made, (report) => (report.verified ? report.reproduced : 0));
    const diff = ["policy", "diff", DEFAULT_BUNDLE, "--from", "ledger"];
    rows[`diff ${made}`] = await measure(diff, made, (report) => report.loosened + report.tightened + report.unchanged);
  }
  console.table(rows);
} finally {
  await gateway.close();
  await rm(cwd, { recursive: true });
}
