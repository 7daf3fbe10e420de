// The server that the conformance suite's scenarios describe, on the official SDK. Their tools, prompts and resources
// have fixed names. Run by itself, it speaks over stdio.

import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import {
  acceptedContent,
  CLIENT_CAPABILITIES_META_KEY,
  completable,
  createRequestStateCodec,
  fromJsonSchema,
  inputRequired,
  McpServer,
  ResourceTemplate,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const STEP_MS = 50;
const PNG = Buffer.from("\x89PNG\r\n\x1a\n", "latin1").toString("base64");
const IMAGE = { type: "image", mimeType: "image/png", data: PNG };
const AUDIO = { type: "audio", mimeType: "audio/wav", data: Buffer.from("RIFF\x04\0\0\0WAVE").toString("base64") };

const text = (words) => ({ type: "text", text: words });
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "An enclosure." } });
const said = (value) => ({ content: [text(typeof value === "string" ? value : JSON.stringify(value))] });
const fromUser = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });

const STRING = { type: "string" };
const objectOf = (properties, required = []) => ({ type: "object", properties, required });
const form = (field, type = STRING) =>
  inputRequired.elicit({ message: `Give the ${field}.`, requestedSchema: objectOf({ [field]: type }, [field]) });
const sampling = (prompt = "Say something.") =>
  inputRequired.createMessage({ ...fromUser(text(prompt)), maxTokens: 100 });

const WITH_DEFAULTS = {
  name: { type: "string", default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
  verified: { type: "boolean", default: true },
};
const OPTIONS = { type: "string", enum: ["option1", "option2", "option3"] };
const TITLED = [1, 2, 3].map((number) => ({ const: `value${number}`, title: `Number ${number}` }));
const WITH_ENUMS = {
  untitledSingle: OPTIONS,
  titledSingle: { type: "string", oneOf: TITLED },
  legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
  untitledMulti: { type: "array", items: OPTIONS },
  titledMulti: { type: "array", items: { anyOf: TITLED } },
};

/** Of the tools that take arguments. */
const SCHEMAS = {
  test_sampling: objectOf({ prompt: STRING }, ["prompt"]),
  test_elicitation: objectOf({ message: STRING }, ["message"]),
  repeats_a_header: objectOf({ region: { ...STRING, "x-mcp-header": "Region" } }),
  json_schema_2020_12_tool: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    $defs: { address: { $anchor: "addressDef", ...objectOf({ street: STRING, city: STRING }) } },
    ...objectOf({ name: STRING, address: { $ref: "#/$defs/address" }, phone: STRING, email: STRING }),
    allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
    if: { required: ["address"] },
    // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
    then: { required: ["phone"] },
    else: { required: ["email"] },
    additionalProperties: false,
  },
};

const state = createRequestStateCodec({ key: randomBytes(32) });

async function elicit({ send }, properties, message = "Fill this in.") {
  return said(await send({ method: "elicitation/create", params: { message, requestedSchema: objectOf(properties) } }));
}

async function inSteps(step) {
  for (const progress of [0, 50, 100]) {
    if (progress > 0) await delay(STEP_MS);
    await step(progress);
  }
  return said("Finished.");
}

/** Asks for each round's input in turn, and again for any that is missing. With `signed`, the round is in its state. */
function asking(rounds, { signed = false, finish = (responses) => said({ "state-ok": signed, responses }) } = {}) {
  return async ({ inputResponses = {}, requestState }) => {
    const isGiven = ([key, { method }]) =>
      method === "elicitation/create" ? acceptedContent(inputResponses, key) : inputResponses[key];
    const asked = requestState()?.round ?? 0;
    const round = Object.entries(rounds[asked]).every(isGiven) ? asked + 1 : asked;
    if (round === rounds.length) return finish(inputResponses);
    return inputRequired({
      inputRequests: rounds[round],
      ...(signed && { requestState: await state.mint({ round }) }),
    });
  };
}

const confirming = asking([{ confirm: form("ok", { type: "boolean" }) }], { signed: true });

function toolsOf(notify) {
  return {
    test_simple_text: () => said("Plain words."),
    test_image_content: () => ({ content: [IMAGE] }),
    test_audio_content: () => ({ content: [AUDIO] }),
    test_embedded_resource: () => ({ content: [embedded("test://embedded-resource")] }),
    test_multiple_content_types: () => ({ content: [text("Three kinds."), IMAGE, embedded("test://mixed")] }),
    test_error_handling: () => ({ ...said("This tool always fails."), isError: true }),
    test_tool_with_logging: ({ log }) => inSteps((progress) => log("info", `At ${progress}.`)),
    test_logging_tool: ({ log }) => log("info", "Only for a request with a level.").then(() => said("Logged.")),
    test_tool_with_progress: ({ notify, _meta: { progressToken } = {} }) =>
      inSteps(
        (progress) =>
          progressToken !== undefined &&
          notify({ method: "notifications/progress", params: { progressToken, progress, total: 100 } }),
      ),
    test_sampling: async ({ send }, { prompt }) => said(await send(sampling(prompt))),
    test_elicitation: (request, { message }) => elicit(request, { username: STRING, email: STRING }, message),
    test_elicitation_sep1034_defaults: (request) => elicit(request, WITH_DEFAULTS),
    test_elicitation_sep1330_enums: (request) => elicit(request, WITH_ENUMS),
    async test_reconnection(_request, _given, http) {
      http?.closeSSE?.();
      await delay(STEP_MS * 2);
      return said("Resumed.");
    },
    json_schema_2020_12_tool: (_request, given) => said(given),
    repeats_a_header: (_request, given) => said(given),
    test_trigger_tool_change: () => said(String(notify.toolsChanged())),
    test_trigger_prompt_change: () => said(String(notify.promptsChanged())),
    test_missing_capability: asking([{ words: sampling() }]),
    test_streaming_elicitation: asking([{ user_name: form("name") }]),
    test_input_required_result_elicitation: asking([{ user_name: form("name") }]),
    test_input_required_result_sampling: asking([{ capital_question: sampling() }]),
    test_input_required_result_list_roots: asking([{ client_roots: inputRequired.listRoots() }]),
    test_input_required_result_request_state: confirming,
    test_input_required_result_tampered_state: confirming,
    test_input_required_result_multi_round: asking([{ step1: form("name") }, { step2: form("color") }], {
      signed: true,
    }),
    test_input_required_result_multiple_inputs: asking(
      [{ user_name: form("name"), greeting: sampling(), client_roots: inputRequired.listRoots() }],
      { signed: true },
    ),
    test_input_required_result_capabilities(request) {
      const { elicitation } = request.envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? {};
      return asking([elicitation ? { user_name: form("name") } : { words: sampling() }])(request);
    },
  };
}

function addPrompts(server) {
  const add = (name, shape, make) =>
    server.registerPrompt(name, { description: name, ...(shape && { argsSchema: z.object(shape) }) }, make);
  const word = completable(z.string(), (start) => [`${start}k`]);
  const needsContext = asking([{ user_context: form("context") }], { finish: () => fromUser(text("In context.")) });
  add("test_simple_prompt", undefined, () => fromUser(text("Plain words.")));
  add("test_prompt_with_image", undefined, () => fromUser(IMAGE, text("What is this?")));
  add("test_input_required_result_prompt", undefined, ({ mcpReq }) => needsContext(mcpReq));
  add("test_prompt_with_arguments", { arg1: word, arg2: z.string() }, (given) => fromUser(text(JSON.stringify(given))));
  add("test_prompt_with_embedded_resource", { resourceUri: z.string() }, ({ resourceUri }) =>
    fromUser(embedded(resourceUri), text("Read this.")),
  );
}

function addResources(server) {
  const add = (name, address, mimeType, read) =>
    server.registerResource(name, address, { description: name, mimeType }, ({ href }, values) => ({
      contents: [{ uri: href, mimeType, ...read(values) }],
    }));
  const template = new ResourceTemplate("test://template/{id}/data", { list: undefined });
  add("text", "test://static-text", "text/plain", () => ({ text: "Plain words." }));
  add("binary", "test://static-binary", "image/png", () => ({ blob: PNG }));
  add("watched", "test://watched-resource", "text/plain", () => ({ text: "It never changes." }));
  add("record", template, "application/json", ({ id }) => ({ text: JSON.stringify({ id }) }));
  for (const method of ["resources/subscribe", "resources/unsubscribe"]) {
    server.server.setRequestHandler(method, () => ({}));
  }
}

/** `notify` announces a changed list where each request has a server of its own. */
export function createServer(notify = undefined) {
  const options = {
    capabilities: { logging: {}, resources: { subscribe: true } },
    requestState: { verify: state.verify },
  };
  const server = new McpServer({ name: "scenarios", version: "1.0.0" }, options);
  const own = {
    toolsChanged: () => server.sendToolListChanged(),
    promptsChanged: () => server.sendPromptListChanged(),
  };
  for (const [name, run] of Object.entries(toolsOf(notify ?? own))) {
    const inputSchema = INPUTS[name] ?? NO_INPUT;
    server.registerTool(name, { description: name, inputSchema }, (given, { mcpReq, http }) =>
      run(mcpReq, given, http),
    );
  }
  addPrompts(server);
  addResources(server);
  return server;
}

const NO_INPUT = fromJsonSchema({ type: "object" });
const INPUTS = Object.fromEntries(Object.entries(SCHEMAS).map(([name, schema]) => [name, fromJsonSchema(schema)]));

if (process.argv[1] === fileURLToPath(import.meta.url)) serveStdio(() => createServer());
