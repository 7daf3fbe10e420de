// Holds the gateway's replies against OpenAI's own schemas, wherever the provider's reply fitted them.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { isObject, type JsonObject } from "../src/base/json/value.ts";
import { chunksOf } from "../src/testing/chunks.ts";
import { type Answered, exchanges, type ScriptedReply, startGateway } from "../src/testing/index.ts";
import type { PartResult } from "./part.ts";
import { eventsOf, governable, readRecordings } from "./providers.ts";

const SCHEMAS = {
  completions: "CreateChatCompletionResponse",
  chunks: "CreateChatCompletionStreamResponse",
  errors: "ErrorResponse",
  "model lists": "ListModelsResponse",
};
type Kind = keyof typeof SCHEMAS;
type Part = [Kind, unknown];

interface Case {
  label: string;
  request: JsonObject;
  advice?: unknown;
  reply: ScriptedReply;
  /** What the provider sends. */
  sent: Part[];
}

const DRAWN = 150;
const HEADER = { id: "chatcmpl-drawn", object: "chat.completion", created: 1, model: "scripted" };

/** The document mixes OpenAPI 3.0's `nullable` into 3.1. */
function withoutNullable(_key: string, value: unknown): unknown {
  if (!isObject(value) || typeof value.nullable !== "boolean") return value;
  const { nullable, ...schema } = value;
  return nullable ? { anyOf: [schema, { type: "null" }] } : schema;
}

const eventParts = (text = ""): Part[] => eventsOf(text).map((event) => [event.error ? "errors" : "chunks", event]);

function partsOf({ status, body, text }: Answered): Part[] {
  if (status >= 400) return [["errors", body]];
  return body ? [["completions", body]] : eventParts(text);
}

function recordedCases(dataFolder: string): Case[] {
  return readRecordings(dataFolder).map(({ status, content_type, request, response, response_text }, at) => ({
    label: `recording ${at + 1}`,
    request: governable(request),
    reply: { status, headers: { "content-type": content_type }, body: response_text ?? (response as JsonObject) },
    sent: status >= 400 ? [] : response ? [["completions", response]] : eventParts(response_text),
  }));
}

/** These reach what recordings rarely do: several choices, legacy calls, and calls withheld beside others. */
function drawnCases(): Case[] {
  return fc.sample(exchanges(), { seed: 1, numRuns: DRAWN }).flatMap(({ request: advised, reply }, at): Case[] => {
    const { tool_advice: advice, ...request } = advised;
    const choices = (reply.completion.choices as { message: JsonObject }[]).map(({ message, ...choice }) => {
      return { ...choice, logprobs: null, message: { ...message, refusal: null } };
    });
    const completion = JSON.parse(JSON.stringify({ ...HEADER, ...reply.completion, choices }));
    const chunks = chunksOf(completion, false).map((chunk): Part => ["chunks", chunk]);
    const shared = { label: `drawn case ${at + 1}`, reply: { completion } };
    return [
      { ...shared, request, advice, sent: [["completions", completion]] },
      { ...shared, request: { ...request, stream: true }, sent: [["completions", completion], ...chunks] },
    ];
  });
}

/** `dataFolder` holds `openai-openapi/chat-completions.schemas.json`, and the recordings of `providers`. */
export async function openaiSchemas(dataFolder: string): Promise<PartResult> {
  const text = await readFile(join(dataFolder, "openai-openapi", "chat-completions.schemas.json"), "utf8");
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(
    JSON.parse(text, withoutNullable),
    "api",
  );
  const fits = ([kind, value]: Part): boolean => ajv.validate(`api#/components/schemas/${SCHEMAS[kind]}`, value);
  const lax = (Object.keys(SCHEMAS) as Kind[]).find((kind) => fits([kind, {}]));
  if (lax) throw new Error(`The schema ${SCHEMAS[lax]} takes an empty object, so it can check nothing.`);
  const [recorded, drawn] = [recordedCases(dataFolder), drawnCases()].map((cases) =>
    cases.filter(({ sent }) => sent.every(fits)),
  ) as [Case[], Case[]];
  if ([recorded, drawn].some((cases) => cases.every(({ sent }) => sent.length === 0))) {
    throw new Error("Some recorded and some drawn replies must fit the schemas themselves.");
  }
  const counts = { completions: 0, chunks: 0, errors: 0, "model lists": 0 };
  const misfits: string[] = [];
  const check = (label: string, part: Part): void => {
    if (fits(part)) counts[part[0]]++;
    else misfits.push(`${label}: ${ajv.errorsText()}`);
  };

  const modes = ["enforce", "hold", "annotate"];
  const bindings = { "*": { policy_key: "any", verdict: "act" } };
  const profiles = Object.fromEntries(modes.map((mode) => [mode, { mode, bindings }]));
  const gateway = await startGateway({ settings: { profiles }, checkReplies: true });
  try {
    const { admin, agent, model } = gateway;
    const keys = await Promise.all(
      modes.map((mode) => admin.newKey({ principal: mode, roles: ["agent"], profile: mode })),
    );
    const clients = [agent, ...keys];
    const alwaysFailed = new Set(clients);
    check("/v1/models", ["model lists", (await agent.get("/v1/models")).body]);
    for (const { label, request, advice, reply } of [...recorded, ...drawn]) {
      model.respond = () => reply;
      const sending = clients.map((client) => client.chat(request));
      if (advice) sending.push(agent.chat({ ...request, tool_advice: advice }));
      for (const [at, parts] of (await Promise.all(sending)).map(partsOf).entries()) {
        for (const part of parts) check(label, part);
        if (parts.length === 0) misfits.push(`${label}: an answer was empty`);
        if (parts.some(([kind]) => kind !== "errors")) alwaysFailed.delete(clients[at] ?? agent);
      }
    }
    // An error fits its own schema, so a gateway that always fails would pass.
    if (alwaysFailed.size > 0) misfits.push(`${alwaysFailed.size} of the keys got nothing but errors`);
  } finally {
    await gateway.close();
  }
  const fitted = Object.entries(counts).map(([kind, count]) => `${count} ${kind}`);
  const lines = [`OpenAI's schemas: ${fitted.join(", ")} fit, and ${misfits.length} do not`, ...misfits.slice(0, 20)];
  return { lines, ok: misfits.length === 0 && Object.values(counts).every((count) => count > 0) };
}
