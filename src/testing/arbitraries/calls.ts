// Tool calls as providers really send them, each with what is known about it by construction.

import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../base/json/value.ts";
import { weighted } from "./scalars.ts";
import { type ToolSample, usually } from "./tools.ts";

export interface Proposal {
  name: string;
  /** The text that a gateway must judge, and hand over if the call leaves. */
  arguments: string;
  /** That text parsed. Undefined when it is not one JSON object, or the call is no function call. */
  value: JsonObject | undefined;
  /** A doubt that the text is sure to raise, whatever the request. */
  flaw?: "arguments_invalid" | "number_inexact";
  /** Whether it is a free-form call. */
  custom: boolean;
  quirk: string;
}

/** `sent` is what the provider puts in `arguments`, when that is not `text`. */
type Written = { text: string; sent?: unknown; flaw?: Proposal["flaw"]; unparsed?: true };

const print = JSON.stringify;
const unparsed = (text: string): Written => ({ text, flaw: "arguments_invalid", unparsed: true });

/** With the first argument's value replaced by JSON text. */
function withTarget(valid: JsonObject, text: string): string {
  const [[target] = ["target"], ...others] = Object.entries(valid);
  return `{${[`${print(target)}:${text}`, ...others.map((pair) => pair.map((part) => print(part)).join(":"))].join(",")}}`;
}

const QUIRKS: Record<string, (sample: ToolSample) => Written> = {
  none: ({ valid }) => ({ text: print(valid) }),
  spaced: ({ valid }) => ({ text: ` ${print(valid, null, "\t")}\r\n` }),
  "an object": ({ valid }) => ({ text: print(valid), sent: valid }),
  blank: () => ({ text: "{}", sent: " " }),
  null: () => ({ text: "{}", sent: null }),
  absent: () => ({ text: "{}", sent: undefined }),
  "a stray argument": ({ valid }) => ({ text: print({ ...valid, stray: null }) }),
  "a missing argument": ({ valid }) => ({ text: print(Object.fromEntries(Object.entries(valid).slice(0, -1))) }),
  "against the schema": ({ valid, invalid }) =>
    invalid ? { text: print(invalid), flaw: "arguments_invalid" } : unparsed(print([valid])),
  "a repeated key": ({ valid }) => {
    const [name, value] = Object.entries(valid)[0] ?? ["target", null];
    return { text: withTarget(valid, `"other",${print(name)}:${print(value)}`), flaw: "arguments_invalid" };
  },
  "a lone surrogate": ({ valid }) => ({ text: withTarget(valid, '"\\ud800"'), flaw: "arguments_invalid" }),
  "a long integer": ({ valid }) => ({ text: withTarget(valid, "9007199254740993"), flaw: "number_inexact" }),
  "cut short": ({ valid }) => unparsed(print(valid).slice(0, -1)),
  "two objects": ({ valid }) => unparsed(print(valid).repeat(2)),
  "encoded twice": ({ valid }) => unparsed(print(print(valid))),
};

const SIGNED = { extra_content: { google: { thought_signature: "c2ln" } } };

/** Independent of the tools, so that it shrinks apart from them. */
export interface CallPlan {
  tool: number;
  quirk: string;
  envelope: "plain" | "no type" | "signed" | "custom" | "unknown tool";
  id: "own" | "repeated" | "empty" | "absent";
}

export function callPlans(): Arbitrary<CallPlan> {
  return fc.record({
    tool: fc.nat(11),
    quirk: weighted([1, fc.constant("none")], [1, fc.constantFrom(...Object.keys(QUIRKS))]),
    envelope: usually("plain", "no type", "signed", "custom", "unknown tool"),
    id: usually("own", "repeated", "empty", "absent"),
  });
}

export function callOf(samples: ToolSample[], plan: CallPlan, ownId: string): { sent: JsonObject; proposal: Proposal } {
  const { quirk, envelope } = plan;
  const sample = samples[plan.tool % samples.length] as ToolSample;
  const name = envelope === "unknown tool" ? "never_supplied" : sample.tool.function.name;
  const id = { own: ownId, repeated: "call_0_0", empty: "", absent: undefined }[plan.id];
  if (envelope === "custom") {
    const proposal = { name, arguments: print({ input: "date" }), value: undefined, custom: true, quirk: "free-form" };
    return { sent: { id, type: "custom", custom: { name, input: "date" } }, proposal };
  }
  // A tool that was never supplied has no schema to break.
  const known = envelope === "unknown tool" ? { ...sample, invalid: undefined } : sample;
  const written = (QUIRKS[quirk] as (typeof QUIRKS)[string])(known);
  const { text, flaw } = written;
  const value = written.unparsed ? undefined : JSON.parse(text);
  const sent = {
    id,
    type: envelope === "no type" ? undefined : "function",
    function: { name, arguments: "sent" in written ? written.sent : text },
    ...(envelope === "signed" && SIGNED),
  };
  return { sent, proposal: { name, arguments: text, value, flaw, custom: false, quirk } };
}
