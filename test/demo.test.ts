import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND } from "./support/command.ts";

test("with no terminal, key, server or opa, the demo shows each step, exits 0 and leaves nothing", async () => {
  const folder = mkdtempSync(join(tmpdir(), "countersign-demo-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const options = { cwd: folder, env: { TMPDIR: folder } };
  const { stdout } = await promisify(execFile)(process.execPath, [...COMMAND, "demo"], options);

  expect(stdout).toContain("The model is scripted");
  expect(stdout.match(/(?<=verdict +)\S.*/g)).toEqual([
    "ACT: looking up an order changes nothing",
    "ASK: a refund over 100 needs two approvers from finance",
    "BLOCK: refunds stop at 500",
  ]);
  expect(stdout).toMatch(/signature +verified/);
  expect(stdout).toMatch(/approved by finance-lead and controller\n.*again and gets 409/);
  expect(stdout.match(/forwards nothing|reached this server: \d+/g)).toEqual([
    "forwards nothing",
    "reached this server: 1",
    "forwards nothing",
  ]);
  expect(stdout).toMatch(/guard +ASK: .* is not vouched for: it came from the result of get_order/);
  expect(stdout).toMatch(/95 is from the user\n.*GB33\w+ is from the result of get_order/s);
  expect(stdout).toMatch(/http:\/\/127\.0\.0\.1:\d+\/console/);
  expect(readdirSync(folder)).toEqual([]);
}, 120_000);
