// In code mode an agent has one tool that runs a script, and the script calls its other tools out of the gateway's sight.

import type { ToolCall } from "../base/calls.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Governance } from "../contract/governance.ts";
import type { Doubt } from "./doubts.ts";

/** Codex's `exec`, in any namespace, and the `js_repl` of its older releases. */
const CODEX_SCRIPT = /(^|__|\.)(exec|js_repl)$/;

function isScript({ kind, name }: ToolCall, args: JsonObject): boolean {
  if (kind === "custom") return CODEX_SCRIPT.test(name);
  // opencode's.
  return name === "execute" && Object.hasOwn(args, "code");
}

/** A glob must not let a script round the bindings and rules of the tools that it calls. Its own name is a choice. */
export function codeModeDoubts({ bindings }: Governance, call: ToolCall, args: JsonObject): Doubt[] {
  if (!isScript(call, args) || Object.hasOwn(bindings, call.name)) return [];
  return [
    { code: "calls_hidden", message: "this script can call other tools unjudged; turn the agent's code mode off" },
  ];
}
