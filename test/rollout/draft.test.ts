import { expect, test } from "vitest";
import { parse } from "yaml";
import { draftFiles } from "../../src/workbench/draft/draft.ts";
import { guessBinding } from "../../src/workbench/draft/guess.ts";
import { readCases } from "../../src/workbench/test/cases.ts";
import { folderOf } from "../workbench/build-folder.ts";

const tool = (name, names = [], more = {}) => ({
  name,
  kind: "function",
  parameters: { type: "object", properties: Object.fromEntries(names.map((each) => [each, {}])) },
  ...more,
});
const WRITE = { effect: "write", verdict: "ask" };

test.each([
  [tool("get_order", ["order_id", "zip_code"]), { effect: "read" }],
  [tool("mcp__crm__listContacts"), { effect: "read" }],
  [tool("fetch_page", ["pageUrl"]), { effect: "read", targets: ["pageUrl"] }],
  [tool("orders", [], { annotations: { readOnlyHint: true } }), { effect: "read" }],
  [tool("search_web", ["q"]), { effect: "read", verdict: "ask" }],
  [tool("send_mail", ["to", "cc", "body"]), { ...WRITE, targets: ["to", "cc"] }],
  [tool("frobnicate"), WRITE],
  [tool("get_or_make_user"), WRITE],
  [tool("get_token", [], { description: "Creates a token." }), WRITE],
  [tool("get_lease", [], { annotations: { readOnlyHint: false } }), WRITE],
  [tool("find_and_delete"), { effect: "destroy" }],
  [tool("delete_all", [], { annotations: { readOnlyHint: true } }), { effect: "destroy" }],
  [tool("get_rows", ["sql"]), { verdict: "ask" }],
  [tool("read_data", ["query"], { description: "From the PostgreSQL replica." }), { verdict: "ask" }],
  [tool("view_patch", [], { kind: "custom" }), { verdict: "ask" }],
])("guess %#", (definition, binding) => expect(guessBinding(definition).binding).toEqual(binding));

test("a draft takes no glob from a tool's name, allows no hosted tool, and copies no secret", async () => {
  const calls = [{ q: "plain" }, { q: "plain" }, { q: `ghp_${"aB3dE6gH9".repeat(4)}` }];
  const files = await draftFiles({
    profile: "no",
    tools: [
      tool("get_*"),
      tool("get_a\n    mode: observe"),
      tool("get_b", ["q"]),
      { name: "web_search", kind: "hosted" },
    ],
    sample: async (name) => calls.map((args) => ({ call: { name, arguments: args } })),
  });
  const bindings = { get_b: { effect: "read" }, "*": { verdict: "ask" } };
  expect(parse(files["countersign.yaml"])).toEqual({ profiles: { no: { mode: "enforce", bindings } } });
  expect(files["countersign.yaml"]).toMatch(/get_b: .* # GUESS/);
  expect(readCases(folderOf(files))).toMatchObject([
    { call: { arguments: { q: "plain" } }, expect: "ACT", bindings },
    { expect: "ASK" },
  ]);
});
