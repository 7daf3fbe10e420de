import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { parseSettings } from "../../src/base/settings/load.ts";
import { CLIENT_SETUPS } from "../../src/cli/connect/clients.ts";
import { countersign, MAIN, run } from "../support/command.ts";

const connect = (...args) => countersign(["connect", ...args], { env: { COUNTERSIGN_KEY: "cs_secret" } });
const inShell = (settings, variable, env) => run("sh", ["-c", `${settings}\nprintf %s "$${variable}"`], { env });

test.each(Object.entries(CLIENT_SETUPS))("the profile for %s is valid, and allows nothing itself", (name, setupFor) => {
  const { profiles } = parseSettings({ profiles: { [name]: setupFor("http://127.0.0.1:6381").profile } });
  expect(profiles[name].mode).toBe("enforce");
  expect(Object.values(profiles[name].bindings)).toEqual([{}]);
});

test("prints the settings alone on standard output, and the steps on standard error, with no key", async () => {
  const { code, stdout, stderr } = await connect("opencode", "--url", "https://gateway.example/team/v1/");
  expect(code).toBe(0);
  expect(JSON.parse(stdout).provider.anthropic.options.baseURL).toBe("https://gateway.example/team/v1");
  expect(parse(/^ +profiles:.*?\n\n/ms.exec(stderr)[0]).profiles.opencode).toEqual(CLIENT_SETUPS.opencode("").profile);
  expect(stderr).toContain("countersign keys create opencode --role agent --profile opencode");
  expect(stdout + stderr).not.toContain("cs_secret");
});

test("a URL stays text in a shell, which stops if the agent's key is not set", async () => {
  const url = "http://127.0.0.1:6381/it's/$(true);$HOME";
  const { stdout: settings } = await connect("claude-code", "--url", url);
  const env = { COUNTERSIGN_AGENT_KEY: "cs_agent" };
  expect((await inShell(settings, "ANTHROPIC_BASE_URL", env)).stdout).toBe(url);
  expect((await inShell(settings, "ANTHROPIC_AUTH_TOKEN", env)).stdout).toBe("cs_agent");
  expect((await inShell(settings, "ANTHROPIC_AUTH_TOKEN", {})).stderr).toContain("COUNTERSIGN_AGENT_KEY");
});

test.each([
  [["cursor"], "codex, opencode, claude-code"],
  [["codex", "--url", "gateway:6381"], "must be an http or https address"],
  [["opencode", "--models"], "only for codex"],
])("refuses %j", async (args, words) => {
  expect(await connect(...args)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(words) });
});

describe("--models", () => {
  const convert = (input) =>
    spawnSync(process.execPath, [MAIN, "connect", "codex", "--models"], { input, encoding: "utf8" });

  test("gives every model of Codex's catalogue direct tools, and keeps the rest", () => {
    const models = [{ slug: "a", tool_mode: "code_mode_only", priority: 1 }, { slug: "b" }];
    expect(JSON.parse(convert(JSON.stringify({ models })).stdout).models).toEqual([
      { slug: "a", tool_mode: "direct", priority: 1 },
      { slug: "b", tool_mode: "direct" },
    ]);
  });

  test.each(["", '{"models":[]}', '{"models":"all"}'])("says what it needs when given %j", (input) => {
    expect(convert(input)).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringContaining("codex debug models"),
    });
  });
});
