import { isIP } from "node:net";
import { posix } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { writeJson } from "../../src/base/json/value.ts";
import { packagePath } from "../../src/base/package.ts";
import { runOpa } from "../../src/workbench/stage.ts";
import { user } from "../judge/facts/conversation.ts";
import { program } from "../support/needs.ts";
import { rulingsOf } from "./engines.ts";

const madeOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 });
const odd = ["\n", "\t", " ", "\0", "\\", "é", "K", "İ", "😀", "。", "%", '"', "'"];
const authority = madeOf("a.com", "a.com", "B", ".", "@", ":", "80", "/", "?", "#", "[::1]", "0x7f", "-", ...odd);
const values = [
  fc.tuple(fc.constantFrom("", "https://", "HTTP://", "ftp://", "a@"), authority).map((parts) => parts.join("")),
  fc.tuple(fc.webUrl({ withQueryParameters: true }), madeOf(...odd), fc.emailAddress()).map((parts) => parts.join(" ")),
  madeOf("/", "/", "a", "..", "/..", "/a", ".", "~", ...odd.slice(0, 6)),
  madeOf("::", ":", "1", "fd00", "ffff:", "10.1.1.1", ".", "0"),
  fc.oneof(fc.ipV4(), fc.ipV4Extended(), fc.ipV6()),
  fc.ipV4().map((ip) => `::ffff:${ip}`),
  fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.double({ noNaN: true, noDefaultInfinity: true })),
].flatMap((kind) => fc.sample(kind, { numRuns: Number(process.env.TEST_RUNS ?? 80), seed: 1 }));

const answersIn = ({ act }) => Object.fromEntries(act.map(({ code, message }) => [code, JSON.parse(message)]));
const hostname = (url) => new URL(url).hostname.replace(/\.$/, "");
const bracketed = (host) => (host.includes(":") ? `[${host}]` : host);

describe.skipIf(!program("opa"))("the helper library", () => {
  let wasm = [];
  let go = [];
  beforeAll(async () => {
    const proposals = values.map((value) => [[user(writeJson(value))], "probe", { value }]);
    const rulings = await rulingsOf(packagePath("test/policies/probe"), proposals);
    [wasm, go] = [rulings.wasm, rulings.go].map((list) =>
      list.map((ruling, index) => ({ value: values[index], errors: ruling.errors, ...answersIn(ruling) })),
    );
  }, 120_000);

  const answered = (name) => {
    const rows = wasm.filter((row) => row[name] !== null);
    expect(rows.length).toBeGreaterThan(20);
    return rows;
  };

  it("passes its Rego tests", async () => {
    expect(await runOpa(["test", packagePath("policies/lib")])).toMatchObject({ ok: true });
  });

  it("answers for every value, alike in WASM and Go", () => {
    for (const [index, row] of wasm.entries()) {
      expect(row).toEqual(go[index]);
      expect(row).toMatchObject({ errors: [], exceeds: !(typeof row.value === "number" && row.value <= 500) });
    }
  });

  it("names no host but the one that a URL parser would reach", () => {
    for (const { value, url_host } of answered("url_host")) {
      const url = /^https?:\/\//i.test(value) ? value : `http://${value}`;
      expect(hostname(`http://${bracketed(url_host)}`), value).toBe(hostname(url));
    }
  });

  it("takes exactly the IP addresses that Node does", () => {
    for (const { value, clean_ip } of wasm) {
      expect(clean_ip !== null, writeJson(value)).toBe(typeof value === "string" && isIP(value) !== 0);
    }
    for (const { value, clean_ip } of answered("clean_ip").filter((row) => row.value.includes(":"))) {
      const same = clean_ip.includes(":") ? clean_ip : `::ffff:${clean_ip}`;
      expect(hostname(`http://[${same}]`)).toBe(hostname(`http://[${value}]`));
    }
  });

  it("resolves paths as Node does", () => {
    for (const { value, resolve_path } of answered("resolve_path")) {
      expect(resolve_path).toBe(posix.resolve("/srv/app", value));
    }
  });
});
