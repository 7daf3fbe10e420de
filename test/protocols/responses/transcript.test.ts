import { expect, test } from "vitest";
import { readTranscript } from "../../../src/protocols/responses/transcript.ts";

const user = { role: "user", content: [{ type: "input_text", text: "Hi" }] };
const summaryOf = (input) =>
  readTranscript({ input }).turns.map((turn) => turn.calls?.[0].name ?? turn.role ?? turn.kind);

test("reads instructions, messages, calls and their results", () => {
  const input = [
    user,
    { type: "reasoning", id: "rs_1", summary: [] },
    { type: "function_call", call_id: "a", namespace: "files", name: "read", arguments: "{}" },
    { type: "custom_tool_call", call_id: "b", name: "exec", input: "1" },
    { type: "function_call_output", call_id: "a", output: [{ type: "input_text", text: "text" }] },
  ];
  expect(readTranscript({ instructions: "Be brief.", input })).toEqual({
    complete: true,
    turns: [
      { kind: "text", role: "system", text: "Be brief." },
      { kind: "text", role: "user", text: "Hi" },
      {
        kind: "calls",
        calls: [{ key: "id a", name: "files__read", arguments: "{}" }],
      },
      { kind: "calls", calls: [{ key: "id b", name: "exec", arguments: { input: "1" } }] },
      { kind: "result", key: "id a", content: "text" },
    ],
  });
});

test("what a hosted tool found is a tool's result, and an approved MCP call counts once", () => {
  const mcp = { server_label: "wiki", name: "edit", arguments: "{}" };
  expect(summaryOf([{ type: "file_search_call", id: "fs_1", results: [] }])).toEqual(["file_search", "result"]);
  expect(
    summaryOf([
      { type: "mcp_approval_request", id: "mcpr_1", ...mcp },
      { type: "mcp_approval_response", approval_request_id: "mcpr_1", approve: true },
      { type: "mcp_call", id: "mcp_1", approval_request_id: "mcpr_1", output: "done", ...mcp },
    ]),
  ).toEqual(["mcp__wiki__edit", "result"]);
});

test.each([
  [{ previous_response_id: "resp_1", input: "Hi" }, false],
  [{ prompt: { id: "pmpt_1" } }, false],
  [{ input: [{ type: "item_reference", id: "fc_1" }] }, false],
  [{ input: [{ id: "fc_1" }] }, false],
  [{ input: [{ type: "teleport_call" }] }, false],
  [{ input: [{ role: "user", content: [{ type: "tool_result", content: "x" }] }] }, false],
  [
    {
      input: [
        { type: "item_reference", id: "rs_1" },
        { type: "item_reference", id: "msg_1" },
      ],
    },
    true,
  ],
])("%j is complete: %s", (body, complete) => {
  expect(readTranscript(body).complete).toBe(complete);
});

test("a compaction is a summary", () => {
  expect(summaryOf([{ type: "compaction", encrypted_content: "sealed" }, user])).toEqual(["summary", "user"]);
});
