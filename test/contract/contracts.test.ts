import { describe, expect, test } from "vitest";
import { parseSettings } from "../../src/base/settings/load.ts";
import { Contracts, hostedRefusal } from "../../src/contract/contracts.ts";
import { bindingFor, governanceOf } from "../../src/contract/governance.ts";
import { anonymous } from "../../src/identity/caller.ts";
import { chat } from "../../src/protocols/chat/protocol.ts";
import { BINDING, faultsOf, governed, INSPECT, inspect, TOOLS, tool } from "../support/services.ts";
import { chatBody, LIMITS, REFUSALS, schemaOfBytes } from "./refusals.ts";
import { openChecker } from "./schema/open.ts";

const checker = openChecker();
function contractsOf(profiles) {
  const contracts = new Contracts(checker, parseSettings({ limits: LIMITS, profiles }));
  const source = { bytes: Buffer.alloc(0), members: [], schemas: new Map() };
  const checking =
    (read) =>
    (caller, body, requireCollection, { observing, ...received } = {}) =>
      contracts.check({ caller, body, source, requireCollection, ...received }, read, observing);
  return {
    chat: checking(chat.readRequest),
    assess: checking(chat.readAssessment),
    profileIssues: () => contracts.profileIssues(),
  };
}
const contracts = contractsOf({ desk: { bindings: { "*": { policy_key: "desk" } } } });
const agent = anonymous();
const pinned = { ...agent, profile: "desk" };
const plain = { model: "m", messages: [] };
const refusalOf = (checking) => checking.then(expect.unreachable, (error) => error);

describe("a governed request", () => {
  test.each(REFUSALS)("is refused for $name", async ({ body, issues }) => {
    const error = await refusalOf(contracts.chat(agent, body));
    expect(faultsOf(error)).toEqual(issues);
    expect(error).toMatchObject({ status: 422, code: "invalid_request", message: faultsOf(error).join("; ") });
  });

  test("becomes one governance and one selection", async () => {
    const { contract } = await contracts.chat(agent, chatBody());
    expect(contract).toEqual({
      governance: { source: "request", mode: "hold", wait_seconds: 0, bindings: { inspect_service: BINDING } },
      selection: {
        hosted: [],
        mode: "auto",
        requested: "auto",
        parallel: true,
        tools: new Map([
          [
            "inspect_service",
            { pointer: "/tools/0/function/parameters", schema: JSON.stringify(INSPECT.function.parameters) },
          ],
          ["list_services", { pointer: "/tools/1/function/parameters", schema: undefined }],
        ]),
      },
    });
  });

  test.each(["auto", "none", "required", { type: "function", function: { name: "list_services" } }])(
    "may have tool_choice %j",
    async (tool_choice) => {
      const { contract } = await contracts.chat(agent, chatBody({ tool_choice, parallel_tool_calls: false }));
      expect(contract.selection).toMatchObject({ requested: tool_choice, parallel: false });
    },
  );

  test.each([
    ["the most tools, and the largest schema", { tools: [...TOOLS, tool("c", schemaOfBytes(400))] }],
    ["a tool with no type", { tools: [{ function: INSPECT.function }] }],
    ["a bound tool with no schema", { tools: [tool("inspect_service")] }],
    ...[undefined, { properties: {} }].map((schema) => [
      `no target argument for a tool whose schema is ${JSON.stringify(schema)}`,
      { tools: [tool("inspect_service", schema)], binding: { target_argument: null, fixed_arguments: {} } },
    ]),
    ["an exact scope, and no stream", { scope: "exact", stream: false, parallel_tool_calls: true }],
    ["a fixed argument named undefined", { binding: { fixed_arguments: { undefined: 1 } } }],
  ])("may have %s", async (_name, options) => {
    expect((await contracts.chat(agent, chatBody(options))).contract.selection.parallel).toBe(true);
  });

  test("counts null options as absent, and null within a context or fixed arguments as a value", async () => {
    const names = ["stream", "agent_id", "run_id", "scope", "functions", "function_call", "tool_choice", "mode"];
    const nulls = Object.fromEntries(names.map((name) => [name, null]));
    const bindingOf = async (binding) => {
      const { governance, selection } = (await contracts.chat(agent, chatBody({ ...nulls, binding }))).contract;
      expect([governance.mode, selection.mode]).toEqual(["hold", "auto"]);
      return governance.bindings.inspect_service;
    };
    const values = { context: { issue: null }, fixed_arguments: { note: null } };
    expect(await bindingOf(values)).toEqual({ ...BINDING, ...values });
    const absent = await bindingOf({ context: null, fixed_arguments: null });
    expect(absent).toEqual({ ...BINDING, context: {}, fixed_arguments: {} });
  });

  test("is told of at most a hundred faulty bindings", async () => {
    const bindings = Object.fromEntries(Array.from({ length: 150 }, (_, at) => [`t${at}`, BINDING]));
    const error = await refusalOf(contracts.chat(agent, chatBody({ tool_advice: { bindings } })));
    expect(error.details).toHaveLength(100);
  });

  test("is told of a missing collection together with its other issues", async () => {
    const missing = "/collection_id: is required by X-Hebbrix-Require-Collection";
    const issues = async (body) => faultsOf(await refusalOf(contracts.chat(agent, body, true)));
    expect(await issues(chatBody({ model: 1 }))).toEqual(["/model: must be string", missing]);
    expect(await issues({ ...plain, model: 1, collection_id: null })).toEqual(["/model: must be string", missing]);
    expect(await issues(plain)).toEqual([missing]);
    expect(await issues(null)).toEqual([": The body must be a JSON object"]);
    expect((await contracts.chat(agent, { ...plain, collection_id: "c" }, true)).request.options.collection_id).toBe(
      "c",
    );
  });
});

describe("a request with no advice", () => {
  test("has no contract, whatever its tools", async () => {
    const body = {
      ...plain,
      tools: [{ type: "custom" }],
      tool_choice: "any",
      functions: [],
      stream: true,
      run_id: "r",
    };
    const { request, contract } = await contracts.chat(agent, { ...body, tool_advice: null });
    expect([request.options, contract]).toEqual([body, undefined]);
  });

  test("is governed by its key's profile, and may then stream, name an agent and have no tools", async () => {
    const { contract } = await contracts.chat(pinned, { ...plain, stream: true, agent_id: "a", tool_advice: null });
    expect(contract.governance).toMatchObject({ source: "profile", mode: "enforce" });
    expect(contract.selection.tools.size).toBe(0);
  });

  test("has its tools checked under a profile", async () => {
    const error = await refusalOf(contracts.chat(pinned, { ...plain, tools: [INSPECT, INSPECT] }));
    expect(faultsOf(error)).toEqual(["/tools/1/function/name: repeats the name of tool 0; give each tool its own"]);
  });

  test.each([[undefined], [null], [[]], ["text"]])("is refused when its body is %j", async (body) => {
    for (const checking of [() => contracts.chat(agent, body), () => contracts.assess(pinned, body)]) {
      expect(faultsOf(await refusalOf(checking()))).toEqual([": The body must be a JSON object"]);
    }
  });
});

test("a governed request takes its session from a header, if that is a name", async () => {
  const withSession = (value) => contracts.chat(pinned, plain, false, { sessionHeader: { name: "X-Session", value } });
  expect((await withSession("s")).request.identifiers.session_header).toBe("s");
  expect(await refusalOf(withSession("a\0"))).toMatchObject({
    code: "bad_request",
    message: "X-Session must have 1 to 256 characters, and no control character.",
  });
});

test.each([
  [{}, { stream: false, structured: false, rewritten: undefined, conversation: [] }],
  [
    { stream: true, response_format: { type: "text" } },
    { model: "m", stream: true, structured: false },
  ],
  [{ response_format: { type: "json_schema" } }, { structured: true }],
  [{ response_format: { type: "json_object" } }, { structured: true }],
  [{ tools: [tool("a")], tool_choice: "a" }, { rewritten: { tool_choice: { function: { name: "a" } } } }],
])("a chat request with %j is read as %j", async (fields, expected) => {
  expect((await contracts.chat(pinned, { ...plain, ...fields })).request).toMatchObject(expected);
});

describe("a tool that the provider runs", () => {
  const hosting = contractsOf({ desk: { hosted_tools: ["web_*", "clock"] } });
  const offering = (...types) => ({ ...plain, tools: types.map((type) => ({ type })) });

  test("is refused unless the profile lists it", async () => {
    expect((await hosting.chat(pinned, offering("web_search"))).contract.selection.hosted).toHaveLength(1);
    const error = await refusalOf(hosting.chat(pinned, offering("web_search", "mcp")));
    expect([error.code, faultsOf(error)]).toEqual([
      "hosted_tool_not_allowed",
      [
        '/tools/1: the provider runs "mcp" itself, so its calls cannot be judged; remove it, or add it to profiles.desk.hosted_tools',
      ],
    ]);
  });

  test("is named at most a hundred times", () => {
    const hosted = Array.from({ length: 150 }, (_, at) => ({ type: "mcp", pointer: `/tools/${at}` }));
    expect([hostedRefusal({}, { hosted }).details.length, hostedRefusal({}, {})]).toEqual([100, undefined]);
  });

  test("may be among those of calls to assess, since no provider is asked", async () => {
    const { request } = await hosting.assess(pinned, { tools: [{ type: "mcp" }], tool_calls: [inspect()] });
    expect([request.selection.hosted, request.calls()]).toMatchObject([[], [{ name: "inspect_service" }]]);
  });
});

test("a profile that observes governs only the copy that is observed, and refuses no hosted tool", async () => {
  const watching = contractsOf({ desk: { mode: "observe" } });
  const [body, observing] = [
    { ...plain, tools: [{ type: "mcp" }] },
    { name: "desk", mode: "observe" },
  ];
  expect((await watching.chat(pinned, body)).contract).toBe(undefined);
  expect((await watching.chat(pinned, body, false, { observing })).contract.governance).toMatchObject(observing);
});

describe("a list of tools that requests share", () => {
  const toolsOf = async (tools) => (await contracts.chat(pinned, { ...plain, tools })).contract.selection.tools;

  test("is read once, unlike one that may change", async () => {
    const [shared, own] = [Object.freeze([...TOOLS]), [...TOOLS]];
    expect(await toolsOf(shared)).toBe(await toolsOf(shared));
    await toolsOf(own);
    own.pop();
    expect((await toolsOf(own)).size).toBe(1);
  });

  test.each([
    ["/tools/1/function/name", [INSPECT, INSPECT]],
    ["/tools/0/function/parameters/type", [tool("a", { type: "dict" })]],
  ])("is refused each time for %s", async (pointer, tools) => {
    Object.freeze(tools);
    const errors = [await refusalOf(toolsOf(tools)), await refusalOf(toolsOf(tools))];
    expect(errors).toMatchObject([{ details: [{ pointer }] }, { details: [{ pointer }] }]);
  });
});

test("a key with a profile cannot choose its own advice", async () => {
  expect(await refusalOf(contracts.chat(pinned, chatBody()))).toMatchObject({
    status: 400,
    code: "advice_not_allowed",
    param: "tool_advice",
    message: "This key is governed by the operator's profile. Remove tool_advice from the request.",
  });
});

test("the schemas that an operator pins are checked, with pointers into the settings", async () => {
  const bindings = {
    a: { policy_key: "p" },
    b: { policy_key: "p", parameters: { type: "object" } },
    c: { policy_key: "p", parameters: { type: "dict" } },
  };
  const issues = await contractsOf({ desk: { bindings } }).profileIssues();
  expect(issues.map(({ pointer }) => pointer)).toEqual(["/profiles/desk/bindings/c/parameters/type"]);
});

describe("calls to assess", () => {
  test("may come with advice, messages and a scope", async () => {
    const scope = { collection_id: "c", user_id: "u", session_id: "s", messages: [], metadata: {} };
    const body = { tools: TOOLS, tool_calls: [inspect()], tool_advice: governed({ mode: "annotate" }).tool_advice };
    const { request, contract } = await contracts.assess(agent, { ...body, ...scope });
    expect(request.options).toEqual({ ...body, ...scope });
    expect(contract.governance.mode).toBe("annotate");
  });

  test("are refused with each fault once", async () => {
    const error = await refusalOf(contracts.assess(agent, { tools: [{}], tool_calls: [], model: "m" }));
    expect(faultsOf(error)).toEqual([
      expect.stringMatching("^/model: is not a known field"),
      "/tool_calls: must NOT have fewer than 1 items",
      "/tools/0/function: is required",
    ]);
  });
});

describe("the binding of a tool", () => {
  const own = { ...BINDING, verdict: "act", parameters: { type: "object" } };
  const bindings = { inspect_service: own, "*": { policy_key: "rest" } };
  const profile = governanceOf({ mode: "enforce", wait_seconds: 0, bindings }, undefined);

  test("is its own, with the operator's schema", () => {
    expect(bindingFor(profile, "inspect_service")).toEqual({
      binding: { source: "profile", ...BINDING, verdict: "act" },
      schema: '{"type":"object"}',
    });
  });

  test.each([undefined, ["path"]])("has its effect, with the targets %j", (targets) => {
    const { binding } = bindingFor(governanceOf({ bindings: { a: { effect: "write", targets } } }, undefined), "a");
    expect(binding).toMatchObject({ policy_key: "default", effect: "write", targets: targets ?? [] });
  });

  test.each(["other", "constructor"])("is a profile's catch-all for %s, with the tool as its action", (name) => {
    const rest = { context: {}, target_argument: null, fixed_arguments: {}, verdict: null };
    expect(bindingFor(profile, name)).toEqual({
      binding: { source: "profile", policy_key: "rest", action_key: name, ...rest },
    });
  });

  describe("among globs", () => {
    const among = (bindings, tool) => bindingFor(governanceOf({ name: "dev", bindings }, undefined), tool);
    const verdicts = (table) => Object.entries(table).map(([glob, verdict]) => [glob, verdict ? { verdict } : {}]);

    test.each([
      ["its own name", { "read_*": "block", read_file: "act" }, "act"],
      ["the narrower glob", { "*": "block", "r*": "ask", "read_*": "act" }, "act"],
      ["the stricter of two that overlap, however short", { "read_fil*": "act", "*e": "block" }, "block"],
      ["ask before the rules", { "read_*": null, "*_file": "ask" }, "ask"],
      ["the rules before act", { "read_*": "act", "*_file": null }, null],
      ["no glob whose parts would overlap", { "read_f*_file": "act", "read.*": "act", "*": "ask" }, "ask"],
    ])("is %s, in any order", (_what, table, verdict) => {
      for (const entries of [verdicts(table), verdicts(table).reverse()]) {
        const { binding } = among(Object.fromEntries(entries), "read_file");
        expect([binding.verdict, binding.policy_key]).toEqual([verdict, "dev"]);
      }
    });

    test("asks when two that overlap demand different checks, unless one blocks", () => {
      const pinned = { verdict: "act", fixed_arguments: { dry_run: true } };
      const beside = (verdict) => among({ "read_*": { verdict }, "*_file": pinned }, "read_file").binding.verdict;
      expect(["act", undefined, "block"].map(beside)).toEqual(["ask", "ask", "block"]);
    });

    test("is not picked by naming a tool like one of them", () => {
      expect(among({ "a*": { verdict: "act" }, "*a*": {}, "a**": { verdict: "block" } }, "a*").binding.verdict).toBe(
        "block",
      );
    });
  });

  test("is a caller's own, and never its catch-all", () => {
    expect(bindingFor(governanceOf(undefined, { bindings }), "inspect_service").binding).toMatchObject(BINDING);
    expect(bindingFor(governanceOf(undefined, { mode: "hold", bindings }), "other")).toEqual({ binding: null });
  });

  test("is none with neither advice nor profile, and calls are then held", () => {
    const governance = governanceOf(undefined, undefined);
    expect(governance).toEqual({ source: "request", mode: "hold", wait_seconds: 0, bindings: {} });
    expect(bindingFor(governance, "other")).toEqual({ binding: null });
  });
});
