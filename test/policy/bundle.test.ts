import { readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { DEFAULT_BUNDLE, DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { repack } from "./archives.ts";
import { bundleAt } from "./inputs.ts";

const demo = readFileSync(DEMO_BUNDLE);
const { digest } = loadBundle(demo);

test("the digest covers the WASM and the data, and nothing else", () => {
  expect(digest).toMatch(/^sha256:[0-9a-f]{64}$/);
  expect(bundleAt(DEFAULT_BUNDLE).digest).not.toBe(digest);
  expect(loadBundle(repack(demo, { "data.json": '{"a":1}' })).digest).not.toBe(digest);
  expect(loadBundle(repack(demo, { ".manifest": '{"revision":"v2"}' }))).toMatchObject({ digest, revision: "v2" });
});

test("the base and the library switch on no fact", () => {
  expect([...bundleAt(DEFAULT_BUNDLE).facts]).toEqual([]);
});

test("data.parsers must be well formed, except in a bundle of the release before it had a meaning", () => {
  const stored = readFileSync(packagePath("test/fixtures/store/release-0.1.0/bundle.tar.gz"));
  const data = { "data.json": '{"parsers":["xml"]}' };
  expect(loadBundle(repack(stored, data)).parsers).toEqual({});
  const library = { "countersign/lib/parsed.rego": readFileSync(packagePath("policies/lib/parsed.rego")) };
  expect(() => loadBundle(repack(stored, { ...data, ...library }))).toThrow("the bundle's data.parsers must list");
});

test.each([
  ["text", Buffer.from("package countersign"), /not a whole .tar.gz/],
  ["compressed text", gzipSync("package countersign\n".repeat(100)), /not a whole .tar.gz/],
  ["half a tar", gzipSync(gunzipSync(demo).subarray(0, 100_000)), /not a whole .tar.gz/],
  ["half a bundle", demo.subarray(0, 5000), /not a whole .tar.gz/],
  ["an archive that unpacks to 65 MiB", gzipSync(Buffer.alloc(65 * 1024 * 1024), { level: 1 }), /larger than 64 MiB/],
  ["a bundle with no WASM", repack(demo, { "policy.wasm": undefined }), /no policy.wasm/],
  ["broken WASM", repack(demo, { "policy.wasm": "broken" }), /does not start/],
  ["data that is no object", repack(demo, { "data.json": "[]" }), /data.json is not a JSON object/],
  ["data that would not be read", repack(demo, { "payees/data.json": "[]" }), /payees\/data.json would not be read/],
  ["a file that is there twice", repack(demo, { "./data.json": "{}" }), /twice/],
])("%s is refused", (_what, archive, message) => {
  expect(() => loadBundle(archive)).toThrow(
    expect.objectContaining({ code: "invalid_bundle", message: expect.stringMatching(message) }),
  );
});
