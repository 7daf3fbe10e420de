// Where memory reads and writes in a chat request.

import type { JsonObject } from "../../base/json/value.ts";
import type { MemoryAdapter } from "../../base/protocol.ts";
import { withParagraph } from "./content.ts";
import { readTranscript, textOf } from "./transcript.ts";

const messagesOf = (body: JsonObject): JsonObject[] => body.messages as JsonObject[];

const instructs = ({ role }: JsonObject): boolean => role === "system" || role === "developer";

/** At the end of the caller's first instructions, since many chat templates refuse a second system message. */
function withPrompt(messages: JsonObject[], prompt: string): JsonObject[] {
  const at = messages.findIndex((message, n) => instructs(message) && !instructs(messages[n + 1] ?? {}));
  const host = messages[at];
  if (!host) return [{ role: "system", content: prompt }, ...messages];
  return messages.with(at, { ...host, content: withParagraph(host.content, prompt) });
}

/** A request repeats the conversation so far, so only what follows the model's last message is new. */
function turnOf(sent: JsonObject[], completion: JsonObject): JsonObject[] {
  const fresh = sent.slice(sent.findLastIndex(({ role }) => role === "assistant") + 1);
  const [choice] = completion.choices as { message?: JsonObject }[];
  // Its words alone: a withheld call must not be readable from the history, and the others have receipts.
  const spoken = { role: "assistant", content: textOf(choice?.message?.content) || null };
  return [...fresh.filter((message) => !instructs(message)), spoken];
}

export const chatMemory: MemoryAdapter = {
  query: (body) => textOf(messagesOf(body).findLast(({ role }) => role === "user")?.content),
  lastMessage: (body) => readTranscript(messagesOf(body).slice(-1)),
  precedingReply(body) {
    const message = messagesOf(body).at(-2);
    return message?.role === "assistant" ? textOf(message.content) : "";
  },
  withPrompt: (body, prompt) => ({ messages: withPrompt(messagesOf(body), prompt) }),
  turn: (body, completion) => turnOf(messagesOf(body), completion),
};
