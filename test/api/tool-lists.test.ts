import fc from "fast-check";
import { expect, test } from "vitest";
import { readBody } from "../../src/api/body.ts";
import { ToolLists } from "../../src/api/tool-lists.ts";
import { parseSettings } from "../../src/base/settings/load.ts";

const { limits } = parseSettings({ limits: { json_values: 40, json_depth: 7 } });
const TOOL = '{"function":{"name":"pay]","parameters":{"type":"object","maximum":9007199254740993}}}';
const LISTS = [`"tools":[${TOOL}]`, `"tools" : [ ${TOOL}, 1 ]`, '"tools":[]'];

function outcome(read) {
  try {
    return read();
  } catch ({ code, message }) {
    return { code, message };
  }
}

test("a known list is the same value again, for its own key alone", () => {
  const lists = new ToolLists(limits);
  const toolsOf = (user, key) => lists.readBody(`{"user":"${user}",${LISTS[0]},"n":1}`, key).value.tools;
  const first = toolsOf("a", "one");
  expect(toolsOf("longer", "one")).toBe(first);
  expect(toolsOf("a", "other")).not.toBe(first);
});

test("a body reads the same, or is refused in the same words, whether or not its list is known", () => {
  const lists = new ToolLists(limits);
  const list = fc.constantFrom(...LISTS);
  const member = fc.oneof(
    list,
    list.map((text) => `"inner":{${text}}`),
    list.map((text) => `"x\\${text}`),
    fc.tuple(list, fc.constantFrom(".5", "]", "0", " ", '"')).map((parts) => parts.join("")),
    fc.constantFrom('"a":"tools"', '"b]":[1]', '"\\u0074ools":[]', '"tools":null', '"c":-0', '"d":[[[[[[[]]]]]]]'),
    fc.nat(30).map((length) => `"many":[${Array(length).fill(1)}]`),
  );
  const bodies = fc
    .tuple(fc.array(member, { maxLength: 3 }), fc.constantFrom("{%}", "{%}", " { % } ", "[{%}]", "{%"))
    .map(([members, around]) => around.replace("%", members.join(",")));
  const agrees = fc.property(bodies, (text) => {
    expect(outcome(() => lists.readBody(text, "key"))).toEqual(outcome(() => readBody(text, limits)));
  });
  fc.assert(agrees, { seed: 1, numRuns: 5000 });
});
