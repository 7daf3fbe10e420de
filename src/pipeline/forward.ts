// Governs a call that the gateway will make itself, as it does to an MCP server: the path of `assess`, with the
// gateway's own record of the session in the place of a conversation.

import type { MemberSpan } from "../base/json/spans.ts";
import { writeJson } from "../base/json/value.ts";
import type { BodySource, CallToForward, ForwardVerdict, ReceiptNote } from "../base/protocol.ts";
import type { Transcript } from "../base/transcript.ts";
import { type Governance, governanceOf } from "../contract/governance.ts";
import { profileOf } from "../identity/caller.ts";
import type { Doubt } from "../judge/doubts.ts";
import type { BundleSource } from "../policy/source.ts";
import type { Db } from "../store/database.ts";
import type { Row } from "../store/insert.ts";
import { type RequestContext, scopeOf } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { govern } from "./govern.ts";
import type { CallsToGovern } from "./judging.ts";
import type { RequestOutcome } from "./outcome.ts";

export interface ForwardDeps extends PipelineDeps {
  bundles: BundleSource;
}

function doubtsOf(
  { bundles }: ForwardDeps,
  governance: Governance,
  { tool, transcript }: CallToForward<Row, Db>,
): Doubt[] {
  const doubts: Doubt[] = [];
  // With the digest in it, an approval does not carry over to yet another definition.
  if (tool?.unpinned) {
    doubts.push({ code: "tool_changed", message: `the server has changed or added this tool (${tool.unpinned})` });
  }
  if (tool?.misnamed) doubts.push({ code: "arguments_invalid", message: tool.misnamed });
  // A value from a result that was cut has no origin, and a rule that blocks by origin would not fire.
  const { facts } = bundles.of(governance);
  if (!transcript.complete && (facts.has("origins") || facts.has("sources"))) {
    doubts.push({ code: "transcript_incomplete", message: transcript.gap });
  }
  return doubts;
}

/** Written only if a hold needs it. A class, since an object literal with getters is slow to make and to collect. */
class TranscriptSource implements BodySource {
  readonly body: { transcript: Transcript };
  #written: Buffer | undefined;

  constructor(transcript: Transcript) {
    this.body = { transcript };
  }

  get bytes(): Buffer {
    this.#written ??= Buffer.from(writeJson(this.body));
    return this.#written;
  }

  get members(): MemberSpan[] {
    return [["transcript", 1, this.bytes.length - 1]];
  }

  get schemas(): Map<string, string> {
    return new Map();
  }
}

function withTranscript(context: RequestContext, transcript: Transcript): RequestContext {
  const source = new TranscriptSource(transcript);
  return { ...context, body: source.body, source };
}

function noteOf({ advice: { calls, held } }: RequestOutcome): ReceiptNote {
  const { receipt_id, verdict, hold_id } = calls[0] as (typeof calls)[number];
  return { receipt_id, verdict, hold_id, status: held[0]?.status ?? (hold_id && "released") };
}

export async function governForward(
  deps: ForwardDeps,
  context: RequestContext,
  given: CallToForward<Row, Db>,
): Promise<ForwardVerdict> {
  const { protocol, call, tool, transcript, session_id, identifiers } = given;
  const governance = governanceOf(profileOf(deps.settings.profiles, context.caller.profile), undefined);
  const left = given.answerWithinSeconds - (performance.now() - context.receivedAt) / 1000;
  const wait_seconds = Math.max(0, Math.min(governance.wait_seconds, left));
  const tools = new Map(tool ? [[call.name, { schema: tool.schema, pointer: "" }]] : []);
  const selection = { tools, mode: "auto", only: undefined, parallel: true, requested: "auto" } as const;
  const options = { session_id };
  const calls: CallsToGovern = {
    protocol,
    request: { model: null, options, selection, metadata: {}, identifiers, endUsers: [], conversation: [] },
    contract: { governance: { ...governance, wait_seconds }, selection },
    scope: await scopeOf(deps.collections, context, {}),
    memories: [],
    groups: [{ index: 0, calls: [call], text: "", reasoning: {} }],
    doubts: doubtsOf(deps, governance, given),
  };
  const { outcome } = await govern(deps, withTranscript(context, transcript), calls, {
    render: () => "",
    carriedBy: protocol,
    history: transcript,
    rowsFor(decided) {
      const leaving = decided.groups[0]?.calls[0];
      const edited = decided.advice.calls[0]?.edit_of === undefined ? undefined : leaving;
      return leaving ? given.rowsIfLeaving(noteOf(decided), edited) : [];
    },
    committed: given.committed,
    duringRelease: given.checkCancelled,
  });
  return { note: noteOf(outcome), notice: outcome.withheld.length > 0 ? (outcome.groups[0]?.notice ?? "") : undefined };
}
