import { expect, test } from "vitest";
import { packagePath } from "../src/base/package.ts";
import { run } from "../test/support/command.ts";

test("the official MCP conformance suite passes through the gateway", { timeout: 600_000 }, async () => {
  const args = ["--import", "tsx", "conformance/mcp/main.ts"];
  const { code, stdout, stderr } = await run(process.execPath, args, { cwd: packagePath("."), env: process.env });
  expect(code, stdout + stderr).toBe(0);
  expect(stdout.match(/through the gateway/g)).toHaveLength(4);
});
