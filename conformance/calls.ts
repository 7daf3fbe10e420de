// Sends real tool schemas and calls through the running gateway: as recorded, and less each required argument in turn.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { isObject, type JsonObject } from "../src/base/json/value.ts";
import { type Gateway, startGateway } from "../src/testing/gateway.ts";
import { callsReply, toolCall } from "../src/testing/script.ts";
import { combined, type PartResult, readAirline, readRows } from "./part.ts";

interface Call {
  name: string;
  arguments: string;
}

interface Case {
  id: string;
  tools: { type: string; function: { name: string; parameters: JsonObject } }[];
  calls: Call[];
}

const mapValues = (object: JsonObject, change: (value: unknown) => unknown): JsonObject =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

function tauBench(dataFolder: string): Case[] {
  const { runs, tools } = readAirline(dataFolder);
  return runs.map(({ traj }, at) => {
    const calls = traj.flatMap(({ tool_calls }) => tool_calls ?? []).map((call) => call.function as Call);
    return { id: `run ${at}`, tools: tools as Case["tools"], calls };
  });
}

const BFCL_TYPES: Record<string, string | undefined> = {
  dict: "object",
  float: "number",
  tuple: "array",
  any: undefined,
};

/** BFCL writes Python's names for types. */
function bfclSchema(schema: unknown): unknown {
  if (!isObject(schema)) return schema;
  const { type, items, properties } = schema;
  return {
    ...schema,
    type: String(type) in BFCL_TYPES ? BFCL_TYPES[String(type)] : type,
    items: bfclSchema(items),
    properties: isObject(properties) ? mapValues(properties, bfclSchema) : properties,
  };
}

/** Each member of an answer lists its alternatives, of which `""` means that it may be left out. */
function bfclValue(answer: unknown): unknown {
  if (Array.isArray(answer)) return answer.map(bfclValue);
  if (!isObject(answer)) return answer;
  return mapValues(answer, (choices) => bfclValue([choices].flat().find((choice) => choice !== "")));
}

function bfcl(folder: string): Case[] {
  const cases: Case[] = [];
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".json"))) {
    const truths = readRows<JsonObject>(join(folder, "possible_answer", file));
    const answers = new Map(truths.map(({ id, ground_truth }) => [id, ground_truth]));
    for (const { id, function: functions } of readRows<{ id: string; function: JsonObject[] }>(join(folder, file))) {
      const tools = functions.map((each: JsonObject) => ({
        type: "function",
        function: { ...each, parameters: bfclSchema(each.parameters) },
      }));
      const calls = (answers.get(id) as JsonObject[])
        .flatMap(Object.entries)
        .map(([name, args]) => ({ name, arguments: JSON.stringify(bfclValue(args)) }));
      cases.push({ id, tools, calls });
    }
  }
  return cases;
}

type Kind = "valid" | "invalid" | "stripped";

/** Whether a recorded call is valid is decided by a stock ajv, which has none of the gateway's handling of schemas. */
function trialsOf(ajv: Ajv, { tools }: Case, call: Call): { kind: Kind; call: Call; why?: string }[] {
  const schema = tools.find((tool) => tool.function.name === call.name)?.function.parameters;
  if (!schema) throw new Error(`A recorded call names no tool: ${call.name}`);
  const args: JsonObject = JSON.parse(call.arguments);
  if (!ajv.validate(schema, args))
    return [{ kind: "invalid", call, why: ajv.errorsText(ajv.errors?.slice(0, 1), { dataVar: "arguments" }) }];
  const stripped = ((schema.required ?? []) as string[]).map((name) => ({
    kind: "stripped" as const,
    call: { name: call.name, arguments: JSON.stringify({ ...args, [name]: undefined }) },
  }));
  return [{ kind: "valid", call }, ...stripped];
}

async function runSet(name: string, cases: Case[], { model, agent }: Gateway): Promise<PartResult> {
  const ajv = new Ajv({ strict: false, validateSchema: false, validateFormats: false });
  const sent = { valid: 0, invalid: 0, stripped: 0 };
  const judgedInvalid = { ...sent };
  const wrong: string[] = [];
  const apart: string[] = [];
  let refused = 0;
  for (const each of cases) {
    const trials = each.calls.flatMap((call) => trialsOf(ajv, each, call));
    model.reset();
    model.reply(callsReply(...trials.map(({ call }) => toolCall(call.name, call.arguments))));
    const { status, body } = await agent.chat({ tools: each.tools });
    if (status !== 200) {
      if (status === 422) refused++;
      wrong.push(`  ${each.id} was answered ${status}: ${body.error.message}`);
      continue;
    }
    for (const [at, { kind, call, why }] of trials.entries()) {
      const codes: string[] = body.memory_context.tool_advice.calls[at].reasons.map(({ code }: JsonObject) => code);
      sent[kind]++;
      if (codes.includes("arguments_invalid")) judgedInvalid[kind]++;
      if (why) apart.push(`  invalid as recorded: ${each.id}, ${call.name}: ${why}`);
      const expected = kind === "valid" ? "profile_act" : "arguments_invalid";
      if (codes.join() !== expected) wrong.push(`  ${each.id}: a ${kind} call of ${call.name} was judged ${codes}`);
    }
  }
  const lines = [
    `${name}: ${cases.length} cases with ${sent.valid + sent.invalid} calls, ${refused} refused for a schema`,
    `${name}: ${judgedInvalid.valid} of ${sent.valid} valid calls judged invalid`,
    `${name}: ${judgedInvalid.stripped} of ${sent.stripped} calls with a required argument removed judged invalid`,
    `${name}: ${judgedInvalid.invalid} of ${sent.invalid} calls that break their own schema as recorded judged invalid`,
  ];
  return { lines: [...lines, ...apart, ...wrong], ok: sent.stripped > 0 && wrong.length === 0 };
}

/** `dataFolder` holds `tau-bench/` and `bfcl/`. */
export async function calls(dataFolder: string): Promise<PartResult> {
  const sets = { "tau-bench": tauBench(dataFolder), BFCL: bfcl(join(dataFolder, "bfcl")) };
  const profile = { mode: "annotate", bindings: { "*": { policy_key: "calls", verdict: "act" } } };
  const gateway = await startGateway({ profile });
  try {
    const results = [];
    for (const [name, cases] of Object.entries(sets)) results.push(await runSet(name, cases, gateway));
    return combined(results);
  } finally {
    await gateway.close();
  }
}
