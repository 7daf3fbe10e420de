// What led to a held call: the end of its conversation, and the passages in which its values appear.

import { type Static, Type } from "@sinclair/typebox";
import { CountersignError } from "../base/errors.ts";
import { outline } from "../base/json/outline.ts";
import { Closed, Nullable, OneOf } from "../base/json/shape.ts";
import { isObject, writeJson } from "../base/json/value.ts";
import type { ProtocolLookup } from "../base/protocol.ts";
import { maskSecrets } from "../base/secrets.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Settings } from "../base/settings/settings.ts";
import { shortened } from "../base/text.ts";
import { TimeSlicer } from "../base/time-slicer.ts";
import type { Turn } from "../base/transcript.ts";
import { governanceOf } from "../contract/governance.ts";
import { type Caller, hasRole, profileOf } from "../identity/caller.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import { EmbeddedJson } from "../judge/facts/embedded-json.ts";
import { applyMarkers } from "../judge/facts/markers.ts";
import type { Trust } from "../judge/facts/sources.ts";
import { TokenIndex } from "../judge/facts/token-index.ts";
import { hasWord } from "../judge/facts/tokens.ts";
import { trustOf } from "../judge/guard.ts";
import type { PolicyInput, Source } from "../policy/input.ts";
import { receiptRow } from "../receipts/search.ts";
import type { Db } from "../store/database.ts";
import { readHold } from "./rows.ts";
import { readSnapshots } from "./snapshot.ts";

const Author = OneOf(["user", "system", "tool", "memory", "summary", "assistant", "call"], {
  description: "`tool` is a tool's result, and `call` an earlier call's arguments.",
});
const Tool = Nullable(Type.String(), { description: "For a call or a result, if it is known." });

const Message = Closed({ author: Author, tool: Tool, text: Type.String() });
type Message = Static<typeof Message>;

/** Masks a text's secrets and keeps its length. It comes before any cut, since part of a secret cannot be recognised. */
type Show = (text: string) => string;

const Mention = Closed({
  author: Author,
  tool: Tool,
  trusted: Type.Boolean({ description: "Whether the guard takes this author's word for the value." }),
  passage: Nullable(Closed({ before: Type.String(), match: Type.String(), after: Type.String() })),
});
export type Mention = Static<typeof Mention>;

const RECENT = 30;
const MESSAGE_CHARACTERS = 8000;
const AROUND = 160;
const MAX_PASSAGES = 300;
/** How often a value is tried where it turns out to be only part of a word. */
const MAX_TRIES = 200;

export const ContextQuery = Closed({
  reveal: Type.Optional(
    Type.Boolean({ description: "For approvers: leaves secrets in messages and passages unmasked." }),
  ),
});

export const HoldContext = Closed({
  messages: Type.Array(Message, { description: `The last ${RECENT}. A long one has its middle left out.` }),
  earlier_messages: Type.Integer(),
  gap: Nullable(Type.String(), {
    description:
      "Why the gateway did not see the whole conversation, if so. A value that it did not find is then left out of `origins`.",
  }),
  user_trusted: Type.Boolean({
    description: "False if the profile says that a model may have written the user's messages.",
  }),
  origins: Type.Array(
    Closed({
      value: Type.String({ description: "A string or number of the arguments, or a link or address in one." }),
      sources: Type.Array(Mention, { description: "The latest place in which each kind of author wrote it." }),
    }),
  ),
});
export type HoldContext = Static<typeof HoldContext>;

/** JSON with its strings as they read, so that a value is found in it whatever was escaped. */
function plainText(value: unknown): string {
  if (typeof value === "string") return value;
  if (Array.isArray(value)) return value.map(plainText).join("\n");
  if (!isObject(value)) return writeJson(value ?? null);
  return Object.entries(value)
    .map(([key, member]) => `${key}: ${plainText(member)}`)
    .join("\n");
}

function messagesOf(turns: Turn[], limits: Limits): Message[] {
  const tools = new Map<string, string>();
  const json = new EmbeddedJson(limits);
  return turns.flatMap((turn): Message[] => {
    if (turn.kind === "text") return turn.text === "" ? [] : [{ author: turn.role, tool: null, text: turn.text }];
    if (turn.kind === "result") {
      return [{ author: "tool", tool: tools.get(turn.key) ?? null, text: plainText(json.parse(turn.content)) }];
    }
    return turn.calls.map((call) => {
      const tool = call.name.slice(0, 200);
      tools.set(call.key, tool);
      return { author: "call", tool, text: plainText(json.parse(call.arguments)) };
    });
  });
}

type Place = Omit<Mention, "trusted">;

async function placeOf(value: string, messages: Message[], slicer: TimeSlicer, show: Show): Promise<Place | undefined> {
  let tries = MAX_TRIES;
  for (const { author, tool, text } of messages.toReversed()) {
    if (slicer.due) await slicer.rest();
    for (let at = text.indexOf(value); at >= 0 && tries-- > 0; at = text.indexOf(value, at + 1)) {
      const [start, end] = [Math.max(0, at - AROUND), at + value.length + AROUND];
      const [before, after] = [text.slice(start, at), text.slice(at + value.length, end)];
      const word = `${/\S*$/.exec(before)?.[0]}${value}${/^\S*/.exec(after)?.[0]}`;
      if (!new TokenIndex([[word]]).find([value]).get(value)) continue;
      const shown = show(text);
      const passage = {
        before: `${start > 0 ? "…" : ""}${shown.slice(start, at)}`,
        match: shortened(shown.slice(at, at + value.length), 2 * AROUND),
        after: `${shown.slice(at + value.length, end)}${end < text.length ? "…" : ""}`,
      };
      return { author, tool, passage };
    }
  }
  return undefined;
}

function valuesIn(text: string): string[] {
  const rows = outline(text);
  return rows?.filter(({ kind, text }) => kind === "string" || /\d/.test(text)).map(({ text }) => text) ?? [text];
}

/** Who wrote a value, as the rules are told it. */
type Authors = Pick<Source, "origins"> & Partial<Pick<Source, "tools" | "trusted_tools">>;

/** What the guard was given, and for the values that it was not, what it would have been. */
async function authorsOf(
  text: string,
  conversation: Conversation,
  recorded: Source[],
  trust: Trust,
): Promise<Map<string, Authors>> {
  const authors = new Map<string, Authors>(recorded.map((source) => [source.value, source]));
  const { origins = {} } = conversation.facts(new Set(["origins"]), { values: valuesIn(text) });
  const slicer = new TimeSlicer();
  let tracesTrust = recorded.length > 0;
  for (const [value, found] of Object.entries(origins)) {
    if (authors.has(value)) continue;
    authors.set(value, { origins: found });
    if (!tracesTrust || !found.includes("tool")) continue;
    if (slicer.due) await slicer.rest();
    try {
      const values = [{ argument: "", value, kind: "other" as const, isNumber: false }];
      authors.set(value, conversation.sources({ values, guardOnly: false }, trust)[0] as Source);
    } catch (error) {
      // Past the limit on searches, no result is trusted.
      if (!(error instanceof CountersignError)) throw error;
      tracesTrust = false;
    }
  }
  return authors;
}

async function originsOf(
  authors: Map<string, Authors>,
  all: Message[],
  userTrusted: boolean,
  show: Show,
): Promise<HoldContext["origins"]> {
  const slicer = new TimeSlicer();
  const traced: HoldContext["origins"] = [];
  let searches = MAX_PASSAGES;
  const find = async (value: string, by: Mention["author"], among: string[] = []): Promise<Place | undefined> => {
    if (searches-- <= 0) return undefined;
    const written = all.filter(
      ({ author, tool }) => author === by && (among.length === 0 || among.includes(tool ?? "")),
    );
    return placeOf(value, written, slicer, show);
  };
  for (const [value, { origins, tools = [], trusted_tools = [] }] of authors) {
    if (!hasWord(value)) continue;
    const trusted = { system: true, user: userTrusted, tool: trusted_tools.length > 0, memory: false };
    const sources: Mention[] = [];
    for (const author of origins) {
      const among = author === "tool" ? trusted_tools : [];
      const tool = author === "tool" ? (among[0] ?? tools[0] ?? null) : null;
      const place = (await find(value, author, among)) ?? { author, tool, passage: null };
      sources.push({ ...place, trusted: trusted[author] });
    }
    const summary = origins.length === 0 && (await find(value, "summary"));
    traced.push({ value, sources: summary ? [{ ...summary, trusted: false }] : sources });
  }
  return traced;
}

function masker(): Show {
  const masked = new Map<string, string>();
  return (text) => masked.get(text) ?? (masked.set(text, maskSecrets(text)).get(text) as string);
}

async function recordedSources(db: Db, tenant: string, id: string): Promise<Source[]> {
  const input = (await receiptRow(db, tenant, id))?.input;
  return (input && (JSON.parse(input) as PolicyInput).sources) || [];
}

export async function readContext(
  { db, protocolOf, settings }: { db: Db; protocolOf: ProtocolLookup; settings: Settings },
  reader: Caller,
  id: string,
  { reveal }: Static<typeof ContextQuery>,
): Promise<HoldContext> {
  if (reveal && !hasRole(reader, "approver")) throw new CountersignError("forbidden", "Only approvers reveal secrets.");
  const show = reveal ? String : masker();
  const { case_id, call } = await readHold(db, reader.tenant, id);
  const stored = (await readSnapshots(db, [case_id])).get(case_id);
  if (!stored) {
    throw new CountersignError("invalid_state", `Hold ${id} has finished, so its conversation is no longer kept.`);
  }
  const { memories } = stored;
  const governance = governanceOf(profileOf(settings.profiles, stored.caller.profile), undefined);
  const { markers } = governance;
  const user_trusted = governance.user_messages !== "untrusted";
  const asSent = protocolOf(call.protocol).transcript(stored);
  const transcript = applyMarkers(asSent, markers);
  const messages = messagesOf(transcript.turns, settings.limits);
  const recalled = memories.map((text): Message => ({ author: "memory", tool: null, text }));
  const conversation = new Conversation({ transcript: () => asSent, memories, markers }, settings.limits);
  const recorded = await recordedSources(db, reader.tenant, id);
  const authors = await authorsOf(call.call.arguments, conversation, recorded, trustOf(governance));
  const origins = await originsOf(authors, [...recalled, ...messages], user_trusted, show);
  return {
    messages: messages
      .slice(-RECENT)
      .map((each) => ({ ...each, text: shortened(show(each.text), MESSAGE_CHARACTERS) })),
    earlier_messages: Math.max(0, messages.length - RECENT),
    gap: transcript.complete ? null : transcript.gap,
    user_trusted,
    origins: transcript.complete ? origins : origins.filter(({ sources }) => sources.length > 0),
  };
}
