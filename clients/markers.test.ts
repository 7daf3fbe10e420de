// The gateway knows a summary or tool output in a user message by its wording, which a release of an agent may change.

import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { transcriptOf } from "../src/base/transcript.ts";
import { applyMarkers } from "../src/judge/facts/markers.ts";
import { PROGRAMS } from "./support/agents.ts";

const elements = (...names) => names.map((name) => `<${name}>`);
const MARKERS = {
  codex: [
    "Another language model started to solve this problem",
    "# AGENTS.md instructions",
    "<codex_internal_context",
    ...elements("user_shell_command", "subagent_notification", "environment_context", "skill", "user_action"),
    ...elements("agent_message_board_notification", "command_sessions", "turn_aborted"),
    ...elements("codex_delegation", "realtime_delegation"),
  ],
  opencode: [
    "What did we do so far?",
    "Called the Read tool with the following input",
    "Reading MCP resource: ",
    "Instructions from: ",
    "Attached media from tool result:",
    ...elements("conversation-checkpoint", "system-reminder"),
  ],
};

describe.each(Object.keys(MARKERS))("%s", (name) => {
  test("still has the markers that the gateway knows it by", () => {
    const program = readFileSync(PROGRAMS[name]);
    expect(MARKERS[name].filter((marker) => !program.includes(marker))).toEqual([]);
  });

  test("has none that is taken for the user's words", () => {
    const turnsOf = (text) => applyMarkers(transcriptOf([{ kind: "text", role: "user", text }], undefined)).turns;
    expect(MARKERS[name].filter((marker) => turnsOf(marker).some(({ role }) => role === "user"))).toEqual([]);
  });
});
