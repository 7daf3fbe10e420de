// Tool calls as every stage sees them, whichever protocol carried them.

import type { JsonObject } from "./json/value.ts";

export interface CallText {
  name: string;
  /** The exact text that is judged, and that leaves. */
  arguments: string;
}

export interface ToolCall extends CallText {
  id: string;
  /** The protocol's word for this type of call. One that it does not know is `unknown`, and never leaves. */
  kind: string;
  /** The key of its `DeclaredTool`, if that is not its name: one declaration can stand for a server's tools. */
  tool?: string;
  /** In the protocol's own form, with unknown fields kept. */
  native: JsonObject;
  /** What was mended in the provider's form. */
  notes: string[];
}

export const COMPLETION_STATUSES = ["reported_complete", "incomplete", "filtered", "unverified"] as const;
export type CompletionStatus = (typeof COMPLETION_STATUSES)[number];

/** Calls that leave together: those of one choice, response or message. */
export interface CallGroup {
  /** The provider's number for it. */
  index: number;
  calls: ToolCall[];
  /** The model's words beside the calls. */
  text: string;
  /** All else that must go back to the model with the calls, such as its reasoning and signatures. */
  reasoning: JsonObject;
  /** How the model ended, and the provider's word for that. Absent for calls that were made elsewhere. */
  completion?: { status: CompletionStatus; reason: unknown };
}

export interface DeclaredTool {
  /** A call to it must be of this kind, since clients run the kinds differently. Default: `function`. */
  kind?: string | undefined;
  /** JSON text. A tool with no schema takes any object. */
  schema: string | undefined;
  /** Where the schema is in the request. */
  pointer: string;
}

/** A tool that the provider runs itself, so that its calls cannot be judged. */
export interface HostedTool {
  type: string;
  /** Where the request switches it on. */
  pointer: string;
}

/** The tools of a governed request, and which calls it asks for. */
export interface ToolSelection {
  tools: ReadonlyMap<string, DeclaredTool>;
  hosted?: readonly HostedTool[];
  mode: "auto" | "none" | "required";
  /** Set if only these tools may be called. */
  only: ReadonlySet<string> | undefined;
  parallel: boolean;
  /** The request's own way of saying it, for the reply's report. */
  requested: unknown;
}
