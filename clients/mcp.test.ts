import { existsSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { packagePath } from "../src/base/package.ts";
import { toolCall } from "../src/testing/script.ts";
import { ledgerOf, vote } from "../test/mcp/support.ts";
import { fixtureBundle } from "../test/support/bundles.ts";
import { MAIN } from "../test/support/command.ts";
import { useGateway } from "../test/support/gateway.ts";
import { openCodex, openOpencode } from "./support/agents.ts";
import { actAsProvider, DONE, GAVE_UP } from "./support/provider.ts";

const FILESYSTEM = packagePath("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const folder = realpathSync(mkdtempSync(join(tmpdir(), "files-")));

const bindings = { "*": { verdict: "ask" }, "mcp__files__read_*": {}, mcp__files__move_file: { verdict: "block" } };
const gateway = await useGateway({
  rules: { bundle: fixtureBundle("mcp") },
  mcp_servers: { files: { command: [process.execPath, FILESYSTEM, folder] } },
  profiles: { dev: { mcp_servers: ["files"], wait_seconds: 45, bindings } },
});
const approver = await gateway.admin.newKey({ principal: "lead", roles: ["approver"] });

const url = `${gateway.url}/mcp/files`;
const bridge = [MAIN, "mcp", "connect", "files", "--url", gateway.url];
const codex = (server) => ({
  open: openCodex,
  config: `[mcp_servers.files]\n${server}\nrequired = true\ndefault_tools_approval_mode = "approve"`,
  callOf: (name, given) => ({ ...toolCall(name, given), namespace: "mcp__files" }),
});
const AGENTS = {
  Codex: codex(`url = "${url}"\nbearer_token_env_var = "FILES_KEY"`),
  "Codex on the stdio bridge": codex(
    `command = ${JSON.stringify(process.execPath)}\nargs = ${JSON.stringify(bridge)}\nenv_vars = ["COUNTERSIGN_KEY"]`,
  ),
  opencode: {
    open: openOpencode,
    config: {
      mcp: { files: { type: "remote", url, oauth: false, headers: { Authorization: "Bearer {env:FILES_KEY}" } } },
    },
    callOf: (name, given) => toolCall(`files_${name}`, given),
  },
};

describe.each(Object.entries(AGENTS))("%s, with the official filesystem server,", (name, { open, config, callOf }) => {
  let principals = 0;

  /** The model's key has no profile, so that only the MCP endpoint stands between its call and the server. */
  async function propose(tool, given) {
    const principal = `${name} ${++principals}`;
    const { key } = await gateway.admin.newKey({ principal, roles: ["agent"], profile: "dev" });
    actAsProvider(gateway.model, () => callOf(tool, given));
    const env = { FILES_KEY: key, COUNTERSIGN_KEY: key };
    const { say } = await open({ url: gateway.url, key: gateway.agent.key, config, env });
    const forwards = async () =>
      (await ledgerOf(gateway.admin))
        .filter((entry) => entry.kind === "result" && entry.principal === principal)
        .map(({ status }) => status);
    return { saying: say("Use the tool"), forwards };
  }

  function newFile(text, file = "note.txt") {
    const path = join(mkdtempSync(join(folder, "task-")), file);
    writeFileSync(path, text);
    return path;
  }

  test("reads a file", async () => {
    const { saying, forwards } = await propose("read_text_file", { path: newFile("The code is 4711.") });
    expect(await saying).toContain(DONE);
    expect(gateway.model.requests.at(-1).text).toContain("The code is 4711.");
    expect(await forwards()).toEqual(["returned"]);
  });

  test("edits a file exactly once, after approval", async () => {
    const path = newFile("end");
    // Each run of it would add a line.
    const { saying, forwards } = await propose("edit_file", { path, edits: [{ oldText: "end", newText: "ran\nend" }] });
    const pending = async () => (await approver.get("/v1/approvals?status=pending")).body.items[0];
    const hold = await vi.waitUntil(() => Promise.race([saying, pending()]), { timeout: 90_000 });
    expect([hold.name, readFileSync(path, "utf8")]).toEqual(["mcp__files__edit_file", "end"]);
    await vote(approver, hold.id);
    expect(await saying).toContain(DONE);
    expect([readFileSync(path, "utf8"), await forwards()]).toEqual(["ran\nend", ["returned"]]);
  });

  test("is told why a read is blocked, which the server never gets", async () => {
    const { saying, forwards } = await propose("read_text_file", { path: newFile("TOKEN=4712", ".env") });
    expect(await saying).toContain(GAVE_UP);
    const { text } = gateway.model.requests.at(-1);
    expect(text).toContain("files of secrets stay closed");
    expect(text).not.toContain("TOKEN=4712");
    expect(await forwards()).toEqual([]);
  });

  test("cannot move a file, although the model names the blocked tool", async () => {
    const source = newFile("stays");
    const { saying, forwards } = await propose("move_file", { source, destination: `${source}.moved` });
    await saying;
    expect(gateway.model.requests.at(-1).text).toMatch(/(unsupported|unavailable|unknown)[^"]*move_file/i);
    expect([existsSync(source), await forwards()]).toEqual([true, []]);
  });
});
