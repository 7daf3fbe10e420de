import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { writeJson } from "../../../src/base/json/value.ts";
import { readUserFile } from "../../../src/base/settings/file.ts";
import { loadSettings } from "../../../src/base/settings/load.ts";

const folder = mkdtempSync(join(tmpdir(), "my settings é "));
const path = join(folder, "the file.yaml");
afterAll(() => rmSync(folder, { recursive: true }));

const variable = (name) => `\${${name}}`;

function load(content, env = {}) {
  writeFileSync(path, content);
  return loadSettings({ COUNTERSIGN_CONFIG: path, ...env });
}

function refusal(content, env) {
  try {
    load(content, env);
  } catch (error) {
    expect(error.code).toBe("invalid_setting");
    return error.message.replaceAll(path, "FILE");
  }
  expect.fail("the settings were accepted");
}

test("an empty file gives the defaults", () => {
  expect(load("# nothing yet\n")).toMatchObject({ host: "127.0.0.1", port: 6381, auth: "required" });
});

test("variables win over the file, and blank ones do not count", () => {
  const file = "port: 1\ngrpc_port: 2\nupstreams:\n  default:\n    url: http://127.0.0.1:1/v1\n    key: old\n";
  const env = { COUNTERSIGN_PORT: "3", COUNTERSIGN_GRPC_PORT: "", COUNTERSIGN_UPSTREAM_KEY: "new\r\n" };
  expect(load(file, env)).toMatchObject({
    port: 3,
    grpc_port: 2,
    upstreams: { default: { url: "http://127.0.0.1:1/v1", key: "new" } },
  });
});

test("secrets come from the variables that the file names", () => {
  expect(load(`admin_key: ${variable("SECRET")}`, { SECRET: "a$&b" }).admin_key).toBe("a$&b");
  expect(refusal(`\nadmin_key: ${variable("SECRET")}`)).toBe(
    "FILE:2:1: admin_key needs the variable SECRET, which is not set",
  );
});

test("a variable that the file names need not be set when another overrides that setting", () => {
  expect(load(`admin_key: ${variable("SECRET")}`, { COUNTERSIGN_ADMIN_KEY: "given" }).admin_key).toBe("given");
});

test("paths in the file are relative to the file", () => {
  expect(load("data_dir: my data").data_dir).toBe(join(folder, "my data"));
  expect(load("data_dir: my data", { COUNTERSIGN_DATA_DIR: "here" }).data_dir).toBe("here");
});

describe.for([
  ["plain", (text) => text],
  ["with a BOM", (text) => `\ufeff${text}`],
  ["with CRLF", (text) => text.replaceAll("\n", "\r\n")],
])("a file saved %s", ([, save]) => {
  test("reads the same as YAML and as JSON", () => {
    const expected = { port: 1, signing_key: "a\nb\n" };
    expect(load(save("port: 1\nsigning_key: |\n  a\n  b\n"))).toMatchObject(expected);
    expect(load(save(JSON.stringify(expected, null, "\t")))).toMatchObject(expected);
  });

  test("has every fault located", () => {
    const lines = refusal(save("prot: 1\nupstreams:\n  main:\n    key: k\nlog_level: loud\n")).split("\n");
    expect(lines.sort()).toEqual([
      expect.stringMatching(/^FILE:1:1: prot is not a known field; use .*port/),
      "FILE:3:3: upstreams.main.url is required",
      expect.stringMatching(/^FILE:5:1: log_level must be one of debug/),
    ]);
  });
});

test("a fault in a variable names the variable", () => {
  expect(refusal("port: 1", { COUNTERSIGN_PORT: "many" })).toBe("COUNTERSIGN_PORT: port must be integer");
});

const NESTED_ALIASES = [
  "a0: &a0 x",
  ...Array.from({ length: 9 }, (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`),
].join("\n");

test("one anchor serves hundreds of tools", () => {
  const tools = Array.from({ length: 300 }, (_, at) => `      tool${at}: *read`);
  const { profiles } = load(
    ["profiles:", "  a:", "    bindings:", "      first: &read { effect: read }", ...tools].join("\n"),
  );
  expect(profiles.a.bindings.tool299).toEqual({ effect: "read" });
});

test.for([
  ["a repeated key", "port: 1\nport: 2", /^FILE:2:1: .*unique/],
  ["a repeated key in a list's item", "webhooks:\n  - { url: a, url: b }", /^FILE:2:15: .*unique/],
  ["an alias before its anchor", "port: *p\ngrpc_port: &p 1", /^FILE:1:7: .*alias/i],
  ["aliases that multiply", NESTED_ALIASES, /^FILE: Excessive alias count/],
  ["an unknown alias", "port: 1\nhost: *nowhere", /^FILE.*alias/i],
  ["a merge of text", "<<: text", /^FILE: Merge/],
  ["a list", "- port", /^FILE:1:1: the file must be object/],
  ["UTF-16", Buffer.from("\ufeffport: 1", "utf16le"), /save it as UTF-8/],
  ["optional keys off loopback", "host: 0.0.0.0\nauth: optional", /^FILE:2:1: auth .*loopback/],
  ["a short admin key off loopback", "host: 0.0.0.0\nadmin_key: admin", /^FILE:2:1: admin_key could be guessed/],
])("refuses %s", ([, content, message]) => {
  expect(refusal(content)).toMatch(message);
});

test.for([
  'admin_key: "hunter2',
  "admin_key: hunter2 hunter2",
  "database_url: hunter2",
  "admin_key: *hunter2",
  "admin_key: !hunter2",
  "admin_key: |hunter2",
])("does not quote the secret in %s", (content) => {
  expect(refusal(content)).not.toContain("hunter2");
});

test("a file that is named must exist", () => {
  expect(() => loadSettings({ COUNTERSIGN_CONFIG: join(folder, "gone.yaml") })).toThrow(/Cannot read .*gone\.yaml/);
});

test("long numbers in a file keep their value", () => {
  writeFileSync(path, "[9007199254740993, 0.10000000000000000001, 1e400, 19.99, 0x10]");
  expect(writeJson(readUserFile(path).value)).toBe("[9007199254740993,0.10000000000000000001,1e400,19.99,16]");
});

test.for(["$SECRET", variable("SECRET:-x"), "{{ secret }}", "%SECRET%", "$env:SECRET", "$(cat key)", "Bearer $SECRET"])(
  "%s is not taken as a secret",
  (text) => {
    expect(refusal(`admin_key: "${text}"`, { SECRET: "s" })).toBe(
      `FILE:1:1: admin_key would be taken as it is written; write a variable as ${variable("NAME")}`,
    );
  },
);

test("a variable's own value may look like a variable", () => {
  expect(load(`admin_key: ${variable("SECRET")}`, { SECRET: "$ecret" }).admin_key).toBe("$ecret");
});

test("a call's value and a server's command may look like a variable, and a path may not", () => {
  const file = `
profiles: { a: { bindings: { run: { fixed_arguments: { cwd: $HOME } } } } }
mcp_servers: { a: { command: [sh, -c, "serve $HOME"] } }`;
  expect(load(file)).toMatchObject({
    profiles: { a: { bindings: { run: { fixed_arguments: { cwd: "$HOME" } } } } },
    mcp_servers: { a: { command: ["sh", "-c", "serve $HOME"] } },
  });
  expect(refusal("data_dir: ~/data")).toContain("data_dir would be taken as it is written");
});

test("a fixed argument that YAML would read as another number is refused", () => {
  const file = "profiles: { a: { bindings: { pay: { fixed_arguments: { account: 0012 } } } } }";
  expect(refusal(file)).toContain("0012 would be read as 12");
});
