import { expect, test } from "vitest";
import { loadSettings, parseSettings } from "../../src/base/settings/load.ts";
import { needsOf } from "../../src/protocols/chat/needs.ts";
import { planFor } from "../../src/upstream/plan.ts";

const url = "http://127.0.0.1:9/v1";

test.each([
  [{ upstreams: { a: { url: "127.0.0.1/v1" } } }, "upstreams.a.url must be an http or https URL"],
  [{ upstreams: { a: { url: "http://" } } }, "upstreams.a.url is not a valid URL"],
  [{ upstreams: { a: { url: "http://me:secret@127.0.0.1/v1" } } }, "must hold no credentials"],
  [{ upstreams: { a: { url: `${url}/chat/completions` } } }, "remove /chat/completions"],
  [{ upstreams: { a: { url, key: "two words" } } }, "upstreams.a.key must be printable ASCII"],
  [{ upstreams: { a: { url, headers: { "Content-Length": "1" } } } }, "is no header that can be set"],
  [{ upstreams: { a: { url }, b: { url } }, models: { m: {} } }, "models.m.upstream must name one of upstreams: a, b"],
  [{ upstreams: { a: { url } }, models: { m: { fallbacks: [{ upstream: "c" }] } } }, "models.m.fallbacks.0.upstream"],
])("start-up refuses %j", (settings, message) => {
  expect(() => parseSettings(settings)).toThrow(message);
});

test("the variables set the default upstream, and a key with no URL names the missing one", () => {
  const settings = loadSettings({ COUNTERSIGN_UPSTREAM_URL: url, COUNTERSIGN_UPSTREAM_KEY: "k" });
  expect(settings.upstreams).toEqual({ default: { url, key: "k" } });
  expect(() => loadSettings({ COUNTERSIGN_UPSTREAM_KEY: "k" })).toThrow("COUNTERSIGN_UPSTREAM_URL");
});

test("a model with no upstream to take it names the setting", () => {
  expect(() => planFor(parseSettings({}), "m", false)).toThrow("COUNTERSIGN_UPSTREAM_URL");
  const several = parseSettings({ upstreams: { a: { url }, b: { url } } });
  expect(() => planFor(several, "constructor", false)).toThrow("Add it to models");
});

test.each([
  [{ temperature: 0, stream: true, n: 1, tool_choice: "auto", tools: [], seed: null }, []],
  [{ tools: [{ function: { strict: true } }], tool_choice: "required" }, ["tools", "tool_choice", "strict_tools"]],
  [{ response_format: { type: "json_object" }, safe_prompt: true }, ["response_format", "safe_prompt"]],
  [{ messages: [{ content: [{ type: "text" }, { type: "image_url" }] }, { role: "tool" }] }, ["image_url", "tools"]],
])("%j needs %j", (body, needs) => {
  expect([...needsOf(body)]).toEqual(needs);
});
