// The recorded exchanges of the Messages API, read as its clients read them.

import { Ajv2020 } from "ajv/dist/2020.js";
import { isObject, type JsonObject } from "../src/base/json/value.ts";
import { parse, type Received, replayRecordings } from "./recorded.ts";

const providersPart = ({ model_resolution, ...value }: JsonObject): JsonObject => value;

/** The message that the SDK's helper builds, which places each piece by its `index`. */
function messageOf(reply: Received): JsonObject {
  if ("whole" in reply) return reply.whole;
  const message: JsonObject = {};
  const content: JsonObject[] = [];
  const inputs = new Map<JsonObject, string>();
  for (const event of reply.events) {
    const { type, ...delta } = (event.delta ?? {}) as Record<string, string>;
    const block = content[event.index as number] ?? {};
    if (isObject(event.message)) {
      Object.assign(message, event.message);
      content.push(...(event.message.content as JsonObject[]));
    } else if (event.type === "message_delta") Object.assign(message, delta, { usage: event.usage });
    else if (event.type === "content_block_start") content.push({ ...(event.content_block as JsonObject) });
    else if (event.incomplete) content.splice(event.index as number, 1);
    else if (type === "input_json_delta") inputs.set(block, (inputs.get(block) ?? "") + delta.partial_json);
    else if (type === "citations_delta") block.citations = [...((block.citations ?? []) as unknown[]), delta.citation];
    else if (type === "text_delta") block.text += delta.text as string;
    else if (type === "thinking_delta") block.thinking += delta.thinking as string;
    else Object.assign(block, delta);
  }
  for (const [block, text] of inputs) if (text !== "") block.input = parse(text);
  return { ...message, content };
}

function contentOf(reply: Received): unknown {
  const { content, stop_reason, stop_sequence, container } = messageOf(reply);
  return { content, stop_reason, stop_sequence, container };
}

const callsOf = (reply: Received): JsonObject[] =>
  ((messageOf(reply).content ?? []) as JsonObject[]).filter(({ type }) => type === "tool_use");

function breaksSchema({ tools = [] }: JsonObject, reply: Received): boolean {
  return callsOf(reply).some(({ name, input }) => {
    const schema = (tools as JsonObject[]).find((tool) => tool.name === name)?.input_schema;
    return (
      isObject(schema) && !new Ajv2020({ strict: false, validateSchema: false, logger: false }).validate(schema, input)
    );
  });
}

export const messages = (dataFolder: string) =>
  replayRecordings(dataFolder, {
    title: "Recorded Messages",
    file: "messages.jsonl",
    path: "/v1/messages",
    isRefused: ({ thread }) => thread != null,
    providersPart,
    contentOf,
    callsIn: (reply) => callsOf(reply).length,
    breaksSchema,
  });
