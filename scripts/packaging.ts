// Installs the last commit outside the checkout, from `npm pack` and from a git URL, and uses it as a newcomer would.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { freePort, serveOn } from "../bench/support/processes.ts";
import manifest from "../package.json" with { type: "json" };
import { packagePath } from "../src/base/package.ts";
import { checkRecipes } from "./recipes.ts";

const OLDEST_GLIBC = "2.28";
const DEMO = /ACT[\s\S]+BLOCK[\s\S]+\/console/;

const PROGRAM = `
import { callDigest, type Receipt, verifyGrant } from "countersign";
import { callReply, startGateway } from "countersign/testing";

export function typesAreChecked(receipt: Receipt): void {
  // @ts-expect-error: a verdict is one of three words
  receipt.verdict = "MAYBE";
  // @ts-expect-error: a grant is text
  verifyGrant(1, {});
  // @ts-expect-error: a tool's name is text
  callReply(1);
}

const gateway = await startGateway();
const { status } = await gateway.agent.chat();
await gateway.close();
console.log(status, typeof callDigest);
`;

const run = (cwd: string, command: string, ...args: string[]): string =>
  execFileSync(command, args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });

async function checkServe(project: string, bin: string): Promise<void> {
  const port = await freePort();
  const env = { COUNTERSIGN_PORT: String(port), COUNTERSIGN_GRPC_PORT: "0", COUNTERSIGN_LOG_LEVEL: "warn" };
  const { url, stop } = await serveOn(port, [bin, "serve"], { cwd: project, env });
  try {
    const page = await (await fetch(`${url}/console`)).text();
    const files = [...page.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, name]) => `/console/${name}`);
    assert(files.includes("/console/main.js"), page);
    for (const path of [...files, "/v1/health/ready", "/openapi.json"]) {
      const answer = await fetch(url + path);
      assert(answer.ok && (await answer.text()) !== "", `${path} answered ${answer.status}`);
    }
  } finally {
    await stop();
  }
}

/** Node, run by the loader of the oldest glibc that Node supports, with that release's libraries. */
function checkOldGlibc(project: string): void {
  const prefix = packagePath(".tools/glibc");
  if (!existsSync(prefix)) {
    const packages = [`sysroot_linux-64=${OLDEST_GLIBC}`, "libstdcxx", "libgcc"];
    run(project, "micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...packages);
  }
  const glibc = join(prefix, "x86_64-conda-linux-gnu/sysroot/lib64");
  const loading = ["--inhibit-cache", "--library-path", `${glibc}:${join(prefix, "lib")}`, process.execPath];
  const node = (...args: string[]): string => run(project, join(glibc, "ld-linux-x86-64.so.2"), ...loading, ...args);
  assert.equal(node("-p", "process.report.getReport().header.glibcVersionRuntime").trim(), OLDEST_GLIBC);
  // Node takes the loader for itself, and the demo starts its sample MCP server with that path.
  const ownPath = `data:text/javascript,process.execPath=${encodeURIComponent(JSON.stringify(process.execPath))}`;
  assert.match(node("--import", ownPath, "node_modules/.bin/countersign", "demo"), DEMO);
  console.log(`Works on glibc ${OLDEST_GLIBC}`);
}

/** No Node for musl is at hand, so its loader checks that the one addon built for glibc lacks only what Node gives. */
function checkMusl(project: string): void {
  const addon = join(project, "node_modules/fs-native-extensions/prebuilds/linux-x64/fs-native-extensions.node");
  const { stdout, stderr } = spawnSync("/lib/ld-musl-x86_64.so.1", ["--list", addon], { encoding: "utf8" });
  assert.match(stdout ?? "", /libc\.so\.6 => .*musl/, "Install Debian's package musl.");
  const lacking = stderr.split("\n").filter((line) => line !== "" && !/: (napi|uv)_\w+: symbol not found$/.test(line));
  assert.deepEqual(lacking, []);
}

async function check(project: string, source: string): Promise<void> {
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{"private": true, "type": "module"}');
  const nodeTypes = `@types/node@${manifest.devDependencies["@types/node"]}`;
  run(project, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", source, nodeTypes);
  const bin = join(project, "node_modules/.bin/countersign");

  assert.match(run(project, bin, "demo"), DEMO);
  await checkServe(project, bin);
  run(project, bin, "policy", "init");
  assert.match(run(project, bin, "policy", "build", "policy", "--out", "rules.tar.gz"), /sha256:/);

  writeFileSync(join(project, "program.ts"), PROGRAM);
  const options = ["--module", "nodenext", "--strict", "--types", "node", "program.ts"];
  execFileSync(packagePath("node_modules/.bin/tsc"), options, { cwd: project, stdio: "inherit" });
  assert.equal(run(project, process.execPath, "program.js").trim(), "200 function");
  console.log(`Works when installed from ${source}`);
}

assert.doesNotMatch(
  readFileSync(packagePath("package-lock.json"), "utf8"),
  /"resolved"/,
  "The lock file names a host.",
);
const folder = mkdtempSync(join(tmpdir(), "countersign-packaging-"));
try {
  const clone = join(folder, "clone");
  run(folder, "git", "clone", "--quiet", packagePath("."), clone);
  run(clone, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline");
  run(clone, "npm", "pack", "--silent");
  const packed = join(folder, "from a tarball");
  await check(packed, join(clone, `${manifest.name}-${manifest.version}.tgz`));
  const ranges = { ...manifest.dependencies, ...manifest.devDependencies };
  const forTests = (["vitest", "fast-check", "openai"] as const).map((name) => `${name}@${ranges[name]}`);
  run(packed, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...forTests);
  checkRecipes(packed);
  if (process.platform === "linux" && process.arch === "x64") {
    checkOldGlibc(packed);
    checkMusl(packed);
  }
  await check(join(folder, "from git"), `git+${pathToFileURL(clone)}`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
