// What every wire protocol must provide. Bodies pass through, and the rest of the gateway reads this neutral view.

import type { CallGroup, CallText, ToolCall, ToolSelection } from "./calls.ts";
import type { CountersignError, ValidationIssue } from "./errors.ts";
import type { JsonDocument } from "./json/read.ts";
import type { MemberSpan } from "./json/spans.ts";
import type { JsonObject } from "./json/value.ts";
import type { RequestOptions } from "./options.ts";
import type { Limits } from "./settings/limits.ts";
import type { Transcript } from "./transcript.ts";

/** Stored with holds and receipts, so a name never changes. */
export type ProtocolName = "chat" | "responses" | "messages" | "mcp";

export interface Protocol {
  name: ProtocolName;
  /** The top-level fields of a request that `transcript` reads. A hold keeps them, to judge its call again. */
  conversationFields: readonly string[];
  transcript(body: JsonObject): Transcript;
  /** A stored call read again from its native form, to check that this is what a receipt signed. */
  readCall(native: JsonObject): CallText | undefined;
  /** The native form of the call with other arguments, given as text and parsed. Undefined if it cannot carry them. */
  withArguments(call: ToolCall, text: string, value: JsonObject): JsonObject | undefined;
  /** What `redeem` hands over: approved calls, with their group's `reasoning`, ready for the conversation. */
  release(calls: ToolCall[], reasoning: JsonObject): JsonObject;
  /** `body` is the request's, if it was read. */
  error(error: CountersignError, requestId: string, body?: unknown): { status: number; body: JsonObject };
  /** The text that ends a stream with an error. */
  errorEvent(error: CountersignError, requestId: string, body?: unknown): string;
  /** The text that keeps a silent stream open in this protocol's clients. */
  keepAlive: string;
  /** The caller's headers that go upstream, in lower case. */
  forwardedHeaders?: readonly string[];
}

/** Rows that release 0.1.0 stored name no protocol, and are chat's. */
export type ProtocolLookup = (name: ProtocolName | undefined) => Protocol;

/** A protocol whose requests are relayed to a model. */
export interface ModelProtocol extends Protocol {
  /** Below `/v1` here, and below the upstream's URL. */
  path: string;
  /** Headers that its providers need beside the bearer token, given the upstream's key. Any others override them. */
  upstreamHeaders?(key: string | undefined): Record<string, string>;
  /** The gateway's own top-level request fields, which are never sent upstream. */
  optionFields: ReadonlySet<string>;
  readRequest(body: RequestBody, options: ReadOptions): ReadRequest<ModelRequest>;
  /** The body of `assess`: calls that were made elsewhere, in this protocol's form. */
  readAssessment(body: RequestBody, options: ReadOptions): ReadRequest<AssessedRequest>;
  /** Whether a call that is sent to `assess` is in this protocol's form. Any other is read as chat's. */
  isOwnCall?(call: JsonObject): boolean;
  /** What the request needs of a fallback, in the words of the setting `supports`. */
  needs(body: JsonObject): Set<string>;
  /** Throws a 502 unless this is a reply at all. Unlike `readReply`, it also runs on ungoverned requests. */
  checkReply(reply: JsonObject): void;
  /** Throws a 502 if any client could find a call in the reply that is not returned here. */
  readReply(reply: ModelReply, request: JsonObject, allowsHosted?: AllowsHosted): CallGroup[];
  /** The reply with only the calls that leave, in the exact text that was judged. One outcome for each group. */
  writeReply(reply: JsonObject, outcomes: GroupOutcome[]): JsonObject;
  /** The top-level fields in which the reply carries what the gateway adds. */
  replyFields(additions: ReplyAdditions): JsonObject;
  openStream(options: StreamOptions): StreamGate;
  /** A whole reply as the text of a stream, for a provider that ignores `stream`. */
  replayAsStream(reply: JsonObject): string;
  retry: RetryAdapter;
  /** Present if memory serves this protocol. */
  memory?: MemoryAdapter;
  /** Present if a request can go on from a reply that the provider keeps. */
  continuation?: Continuation;
}

/** A body as it was received, so that its parts need not be printed again. */
export interface BodySource {
  bytes: Buffer;
  members: MemberSpan[];
  /** The text of the schemas in `tools`, by JSON pointer. */
  schemas: ReadonlyMap<string, string>;
}

export interface RequestBody extends BodySource {
  value: JsonObject;
}

export interface ReadOptions {
  /** Whether the caller's key has a profile, which governs every request. */
  profiled: boolean;
  limits: Limits;
}

/** Read as far as possible, so that later checks add their issues too. It can be trusted only if there are none. */
export interface ReadRequest<Request> {
  request: Request;
  issues: ValidationIssue[];
}

/** What the judge and the holds need of the request in which calls were made. */
export interface CallRequest {
  model: string | null;
  /** The gateway's own request fields, such as `user_id`, `session_id` and `tool_advice`. */
  options: RequestOptions;
  /** Set if, and only if, the request is governed. */
  selection: ToolSelection | undefined;
  metadata: JsonObject;
  /** Every field that says whose conversation this is, by name. A call joins a hold only if they are all equal. */
  identifiers: Record<string, unknown>;
  /** The names that the protocol's own fields give its end user, apart from the gateway's `user_id`. */
  endUsers: unknown[];
  /** The conversation as JSON items, oldest first. They are only compared, and searched for the ids of holds. */
  conversation: readonly unknown[];
  /** What the user said before the model first answered. Requests that begin alike are filed under one session. */
  opening?(): string[];
}

export interface ModelRequest extends CallRequest {
  model: string;
  stream: boolean;
  /** Whether the client will parse the reply's text, and so would fail on a notice. */
  structured: boolean;
  /** Fields that the caller wrote in a form that providers refuse, in the form to send. */
  rewritten?: JsonObject | undefined;
}

export interface AssessedRequest extends CallRequest {
  /** Call it once the request has no issues. Throws a 422 if a call could be read in two ways. */
  calls(): ToolCall[];
}

/** One JSON text from a provider: a whole reply, or an event of a stream. */
export interface Payload {
  value: JsonObject;
  document: JsonDocument;
  /** Whether the text reads as `value` in every parser, so that it may be sent on as it is. */
  verbatim: boolean;
}

export interface ModelReply extends Payload {
  /** As received. Absent for a reply that was assembled from a stream. */
  text?: string;
  /** What assembling a stream mended, by the object that it mended. */
  notes?: ReadonlyMap<unknown, string[]>;
}

/** What became of one group's calls. */
export interface GroupOutcome {
  /** Those that leave. */
  calls: ToolCall[];
  /** As in its `CallGroup`. */
  reasoning: JsonObject;
  /** Whether any is withheld or edited, so that nothing else in the reply may spell out what the model wrote. */
  withholds: boolean;
  /** Text that must follow the model's own. */
  notice: string | undefined;
}

export interface ReplyAdditions {
  resolution: JsonObject;
  /** The verdicts of a governed request. */
  advice?: JsonObject;
  memory?: { context: JsonObject; grounding: JsonObject } | undefined;
}

/** Whether the caller's profile lists this type of tool as one that the provider may run itself. */
export type AllowsHosted = (type: string) => boolean;

export interface StreamOptions {
  /** The caller's body, and its profile's hosted tools: by these a governed stream tells calls from other items. */
  request?: JsonObject | undefined;
  allowsHosted?: AllowsHosted | undefined;
  /** Whether calls wait for the judge. */
  governed: boolean;
  /** Parses an event's data strictly. Throws a 502 if it is no JSON object, or reports an error. */
  read(data: string): Payload;
}

/** Decides which part of a stream goes out now. If governed, no part of a call is in any text but that of `tail`. */
export interface StreamGate {
  /** Takes the provider's next event, and gives the text to write now. Throws a 502 as `readReply` does. */
  pass(event: { event?: string | undefined; data: string }): string;
  /** The provider has sent its last event. */
  readonly done: boolean;
  /** The model has written words for the reader. */
  readonly hasText: boolean;
  /** An ungoverned stream has begun to relay a call. */
  readonly relaysCalls: boolean;
  /** Text that the reader is waiting for is kept back, in case the stream ends with it. */
  readonly owes: boolean;
  /** Whatever is kept back and may leave unjudged. */
  flush(): string;
  /** The stream as one reply. Throws a 502 if it stopped short. */
  end(): ModelReply;
  /**
   * The rest of the stream. `governed` is from `writeReply`; without it a governed stream gives no call.
   * It may be asked for several outcomes, of which one is sent, so it changes nothing.
   */
  tail(fields: JsonObject, governed?: JsonObject): string;
}

/** A reply whose calls were all refused, each with the error that answers it. */
export interface RefusedAttempt extends Pick<CallGroup, "reasoning"> {
  reply: JsonObject;
  refused: { call: ToolCall; error: string }[];
}

/** Gives the event to send in the place of this one, if any. It may be given the same events again. */
export type EventEdit = (event: JsonObject) => JsonObject | undefined;

/** How the model is asked again after a refusal. Each `earlier` is a reply from `writeReply` with no call in it. */
export interface RetryAdapter {
  /** The fields that replace those of `request` to add the attempt to its conversation. Undefined if none can. */
  askAgain(request: JsonObject, attempt: RefusedAttempt): JsonObject | undefined;
  /** One reply with the content of both, their usage summed, and the ending of the later. */
  join(earlier: JsonObject, later: JsonObject): JsonObject;
  /** Whether an event of a gate's `tail` only says how the reply ended. */
  endsStream(event: JsonObject): boolean;
  /** Does for a retry's events what `join` does for its reply. `tail` has the last events of `earlier`. */
  continueStream(earlier: JsonObject, tail: JsonObject[]): EventEdit;
}

export interface MemoryAdapter {
  /** The text by which memories are looked up. */
  query(body: JsonObject): string;
  /** The last message alone, which is all that is learned from. */
  lastMessage(body: JsonObject): Transcript;
  /** The model's words just before the last message, or none. */
  precedingReply(body: JsonObject): string;
  /** The fields that replace the request's own, to put the recalled text before the model. */
  withPrompt(body: JsonObject, prompt: string): JsonObject;
  /** What a session's history keeps of this exchange. It holds no call of the reply. */
  turn(body: JsonObject, reply: JsonObject): JsonObject[];
}

/** What the provider lacks of a reply with withheld or edited calls: the gateway's notice, and an answer to each call. */
export interface WithheldReply {
  notice: string;
  /** `type` is that of the call's native form, or null if it left. `edited` has the arguments that an approver gave it. */
  calls: { id: string; type: unknown; hold_id: string; notice: string; edited?: string | undefined }[];
  /** The provider's reply to go on from, if the model was asked again in the same stream. */
  lastAttempt?: { id: string; calls: WithheldReply["calls"] };
}

export interface Continuation {
  /** The ids by which the provider would find this reply or a part of it. */
  storedIds(reply: JsonObject): string[];
  /** The ids that a request has the provider look up. */
  referencesIn(body: JsonObject): string[];
  /** What later requests will know this reply by. Undefined if the provider does not keep it. */
  keyOf(reply: JsonObject): string | undefined;
  /** The keys of the replies that a request refers to, oldest first. */
  keysIn(body: JsonObject): string[];
  /** The fields that replace the request's own, so that the provider accepts it. */
  restore(body: JsonObject, withheld: ReadonlyMap<string, WithheldReply>): JsonObject;
}

/** A call that the gateway makes itself if it may leave. `Row` and `Db` are the store's. */
export interface CallToForward<Row, Db> {
  protocol: Protocol;
  call: ToolCall;
  /** Undefined if it is not on offer. `unpinned` is the digest of a definition that no admin has accepted. */
  tool:
    | {
        schema?: string;
        unpinned?: string | undefined;
        /** Names an argument that the server may take for another. */
        misnamed?: string | undefined;
      }
    | undefined;
  transcript: Transcript;
  session_id: string | undefined;
  identifiers: CallRequest["identifiers"];
  /** Counted from the request's arrival. It shortens a wait for approval. */
  answerWithinSeconds: number;
  /** They commit with the receipt, or the release, that lets the call leave. An `edited` call is made in its place. */
  rowsIfLeaving(note: ReceiptNote, edited: ToolCall | undefined): Row[];
  /** Called once its receipt is durable, before any wait. */
  committed(): void;
  /** Called in the transaction that releases it. Aborts the request if its client has cancelled it elsewhere. */
  checkCancelled: ((tx: Db) => Promise<void>) | undefined;
}

export interface ReceiptNote {
  receipt_id: string;
  verdict: string;
  hold_id: string | null;
  /** The hold's. */
  status: string | null;
}

export interface ForwardVerdict {
  note: ReceiptNote;
  /** Why the call is withheld. Undefined if it leaves. */
  notice: string | undefined;
}
