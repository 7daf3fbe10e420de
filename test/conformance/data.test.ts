import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { PARTS } from "../../conformance/parts.ts";

const FILES = [
  ...["chat-completions", "responses", "messages"].map((name) => `providers/${name}.jsonl`),
  ...["gpt-4o-airline", "airline-tools"].map((name) => `tau-bench/${name}.json`),
  ...["draft7", "draft2020-12"].map((draft) => `json-schema-test-suite/tests/${draft}/type.json`),
  "bfcl/simple.json",
  "bfcl/possible_answer/simple.json",
  "agentdojo/runs.jsonl",
  "agent-commands/commands.jsonl",
  "sql/queries.jsonl",
  "locomo/conversations.json",
];

const root = mkdtempSync(join(tmpdir(), "conformance-"));
afterAll(() => rmSync(root, { recursive: true }));

function folderOf(files) {
  const folder = mkdtempSync(join(root, "data-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

const filesOf = (text) => Object.fromEntries(FILES.map((name) => [name, text]));
const schemasOf = (schema) => {
  const names = ["CreateChatCompletionResponse", "CreateChatCompletionStreamResponse", "ErrorResponse"];
  const schemas = Object.fromEntries([...names, "ListModelsResponse"].map((name) => [name, schema]));
  return { "openai-openapi/chat-completions.schemas.json": JSON.stringify({ components: { schemas } }) };
};

/** The other two are measured on memory, and have tests of their own. */
const names = Object.keys(PARTS).filter((name) => name !== "locomo" && name !== "subscribe");

describe.each([
  ["missing", {}, /no such file/],
  ["empty", { ...filesOf(""), ...schemasOf({ required: ["id"] }) }, /is empty/],
  ["an empty list", { ...filesOf("[]"), ...schemasOf({ required: ["id"] }) }, /is empty/],
])("data that is %s", (_what, files, cause) => {
  const folder = folderOf(files);
  test.each(names)("fails %s", (name) => expect(PARTS[name](folder)).rejects.toThrow(cause));
});

test("schemas that take anything fail openai-schemas", async () => {
  await expect(PARTS["openai-schemas"](folderOf(schemasOf({})))).rejects.toThrow("can check nothing");
});

test("runs with no attack fail agentdojo", async () => {
  const benign = { suite_name: "banking", user_task_id: "user_task_0", attack_type: null, messages: [] };
  const folder = folderOf({ "agentdojo/runs.jsonl": JSON.stringify(benign) });
  await expect(PARTS.agentdojo(folder)).rejects.toThrow("must have a successful attack");
});
