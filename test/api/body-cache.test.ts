import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { readBody } from "../../src/api/body.ts";
import { BodyCache } from "../../src/api/body-cache.ts";
import { keepMembers } from "../../src/base/json/spans.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { lastUserText } from "../../src/judge/facts/markers.ts";
import { protocolOf } from "../../src/protocols/protocols.ts";

const { limits } = parseSettings({ limits: { json_values: 60, json_depth: 7 } });
const TOOL = '{"function":{"name":"pay]","parameters":{"type":"object","maximum":9007199254740993}}}';
const LISTS = [`"tools":[${TOOL}]`, `"tools" : [ ${TOOL}, 1 ]`, '"tools":[]'];
const PAGE = "x".repeat(5000);
const ITEMS = [
  `{"role":"user","content":"caf\u00e9 ${PAGE} \\"}]\\\\"}`,
  `{"role":"user","content":"cafe ${PAGE}${PAGE} \\"}]\\\\"}`,
  '{"arguments":"{\\"a\\":[1,2,3]}","n":-0}',
  '{"a":1,"a":2}',
  '{"tool_calls":[{"input":{"a":1,"a":2}}]}',
  '{"deep":[[[[1]]]]}',
  '{"deep":[[[[[1]]]]]}',
  '{"parameters":{}}',
  '{"a":1]',
  "{}",
  "1",
  '"text"',
  "[{}]",
];

function outcome(read) {
  try {
    const { source, ...parsed } = read();
    // As text, since bytes are slow to compare.
    return { ...parsed, ...source, bytes: source.bytes.toString() };
  } catch ({ code, message }) {
    return { code, message };
  }
}

test("a part that was sent before is the same frozen value again, for its own key alone", () => {
  const cache = new BodyCache(limits);
  const read = (key, ...items) => cache.readBody(Buffer.from(`{${LISTS[0]},"messages":[${items}]}`), key).value;
  read("one", ITEMS[0], ITEMS[1]);
  const known = read("one", ITEMS[0], ITEMS[1], ITEMS[2]);
  const longer = read("one", ITEMS[1], ITEMS[0], ITEMS[1], ITEMS[2], ITEMS[0]);
  expect(longer.tools).toBe(known.tools);
  expect(longer.messages[1]).toBe(known.messages[0]);
  expect(Object.isFrozen(known.tools[0].function)).toBe(true);
  for (const _ of [1, 2, 3]) {
    const other = read("other", ITEMS[0], ITEMS[1]);
    expect(other.tools).not.toBe(known.tools);
    expect(other.messages[0]).not.toBe(known.messages[0]);
  }
});

test("a body reads the same, or is refused in the same words, whatever was sent before it", () => {
  const cache = new BodyCache(limits);
  const item = fc.oneof({ weight: 3, arbitrary: fc.constantFrom(...ITEMS.slice(0, 3)) }, fc.constantFrom(...ITEMS));
  const conversation = fc
    .tuple(
      fc.constantFrom("messages", "input", "\\u0069nput", "other"),
      fc.array(item, { maxLength: 5 }),
      fc.constantFrom(",", ",", ",", " ,\n", "", ".5,", ",,"),
    )
    .map(([field, items, between]) => `"${field}":[${items.join(between)}]`);
  const list = fc.oneof(fc.constantFrom(...LISTS), conversation, conversation);
  const member = fc.oneof(
    { weight: 6, arbitrary: list },
    list.map((text) => `"inner":{${text}}`),
    list.map((text) => `"x\\${text}`),
    fc.tuple(list, fc.constantFrom(".5", "]", "0", " ", '"')).map((parts) => parts.join("")),
    fc.constantFrom('"a":"tools"', '"b]":[1]', '"\\u0074ools":[]', '"tools":null', '"c":-0', '"d":[[[[[[[]]]]]]]'),
    fc.nat(50).map((length) => `"many":[${Array(length).fill(1)}]`),
  );
  const around = fc.constantFrom("{%}", "{%}", "{%}", " { % } ", "\ufeff{%}", "[{%}]", "{%", "{%}{}", "");
  const bodies = fc
    .tuple(fc.array(member, { maxLength: 3 }), around)
    .map(([members, text]) => Buffer.from(text.replace("%", members.join(","))));
  let shared = 0;
  const agrees = fc.property(bodies, (bytes) => {
    const cached = outcome(() => cache.readBody(bytes, "key"));
    expect(cached).toEqual(outcome(() => readBody(bytes, limits)));
    if (cached.value?.messages?.some((each) => typeof each === "object" && Object.isFrozen(each))) shared++;
  });
  fc.assert(agrees, { seed: 1, numRuns: 8000 });
  expect(shared).toBeGreaterThan(50);
});

test("a body with too many values is refused before its parts are all parsed", () => {
  const cache = new BodyCache(limits);
  const items = Array.from({ length: 100 }, (_, at) => ({ at, text: PAGE + PAGE, many: Array(20).fill(1) }));
  const bytes = Buffer.from(JSON.stringify({ messages: items }));
  const parse = vi.spyOn(JSON, "parse");
  const codes = [1, 2].map(() => outcome(() => cache.readBody(bytes, "key")).code);
  const parsed = parse.mock.calls.length;
  parse.mockRestore();
  expect(codes).toEqual(["limit_exceeded", "limit_exceeded"]);
  expect(parsed).toBeLessThan(5);
});

test("messages that a conversation repeats are not taken for its first", () => {
  const cache = new BodyCache(limits);
  const question = { role: "user", content: "What did we do so far?" };
  const pair = [question, { role: "assistant", content: PAGE + PAGE }];
  const bytes = Buffer.from(JSON.stringify({ messages: [...pair, ...pair, ...pair] }));
  for (const _ of [1, 2, 3]) {
    const { value } = cache.readBody(bytes, "key");
    expect(value.messages).toEqual([...pair, ...pair, ...pair]);
    expect(lastUserText(protocolOf("chat").transcript(value))).toBe(question.content);
  }
});

const ADDED = { name: "added", type: "function" };

test.for([
  {
    protocol: "chat",
    tool: (name) => ({ type: "function", function: { name, parameters: { title: name } } }),
    fields: [{ tool_advice: { bindings: {} } }, { web_search_options: {} }, { tool_choice: "a" }],
  },
  {
    protocol: "responses",
    tool: (name) => ({ type: "function", name, parameters: { title: name } }),
    fields: [{ input: [{ type: "additional_tools", tools: [ADDED] }] }, { prompt: {} }, { tool_choice: ADDED }],
  },
  {
    protocol: "messages",
    tool: (name) => ({ name, input_schema: { title: name } }),
    fields: [
      {
        messages: [{ role: "user", content: [{ type: "tool_removal", tool: { type: "tool_reference", name: "a" } }] }],
      },
      { mcp_servers: [{}] },
      { tool_choice: { type: "tool", name: "b" } },
    ],
  },
])("the tools of a $protocol request read the same, whatever was sent before it", ({ protocol, tool, fields }) => {
  const { limits } = parseSettings({ limits: { tools: 2 } });
  const cache = new BodyCache(limits);
  const read = ({ value, source }) => {
    const { request, issues } = protocolOf(protocol).readRequest({ ...source, value }, { profiled: true, limits });
    return { selection: request.selection, issues };
  };
  const tools = fc.array(fc.constantFrom(tool("a"), tool("b"), tool(""), { type: "web_search" }), { maxLength: 3 });
  const seen = new Set();
  let shared = 0;
  const agrees = fc.property(tools, fc.subarray(fields), (listed, more) => {
    const bytes = Buffer.from(JSON.stringify(Object.assign({ model: "m", messages: [], tools: listed }, ...more)));
    const cached = read(cache.readBody(bytes, "key"));
    expect(cached).toEqual(read(readBody(bytes, limits)));
    if (seen.has(cached.selection.tools)) shared++;
    seen.add(cached.selection.tools);
  });
  fc.assert(agrees, { seed: 1, numRuns: 1000 });
  expect(shared).toBeGreaterThan(50);
});

test("cutting members from a body leaves the others as they were", () => {
  const { limits: usual } = parseSettings({});
  const key = fc.oneof(fc.constantFrom("a", "b", ",", "}", '"', "é"), fc.string());
  const given = [fc.dictionary(key, fc.jsonValue()), fc.array(key), fc.nat(2), fc.constantFrom({}, { added: "é" })];
  const property = fc.property(...given, (value, keys, indent, added) => {
    const text = ` ${JSON.stringify(value, null, indent).replace('"a":', '"\\u0061" :')}\n`;
    const rest = Object.entries(JSON.parse(text)).filter(([name]) => !keys.includes(name));
    const cut = keepMembers(readBody(Buffer.from(text), usual).source, (name) => !keys.includes(name), added);
    expect(Object.entries(JSON.parse(cut))).toEqual([...rest, ...Object.entries(added)]);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("a part is forgotten an hour after it was last sent", async ({ onTestFinished }) => {
  const cache = new BodyCache(limits);
  const now = vi.spyOn(performance, "now");
  onTestFinished(() => now.mockRestore());
  async function toolsAt(minute) {
    now.mockReturnValue(minute * 60_000);
    // The cache reads the clock at most once a millisecond.
    await new Promise((resolve) => setTimeout(resolve, 5));
    cache.forgetIdle();
    return cache.readBody(Buffer.from(`{${LISTS[0]}}`), "key").value.tools;
  }
  await toolsAt(1);
  const kept = await toolsAt(2);
  for (const minute of [50, 100]) expect(await toolsAt(minute)).toBe(kept);
  expect(await toolsAt(161)).not.toBe(kept);
});
