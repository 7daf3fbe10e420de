import { existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gunzipSync } from "node:zlib";
import { createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import { afterAll, describe, expect, test } from "vitest";
import { digestOf } from "../../src/base/json/canonical.ts";
import { packagePath } from "../../src/base/package.ts";
import { DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { CHECKPOINT_TYPE, ContentDigest } from "../../src/receipts/checkpoint.ts";
import { ENTRY_TYPE } from "../../src/receipts/format.ts";
import { Signer } from "../../src/receipts/signer.ts";
import { TrustedKeys } from "../../src/receipts/verify.ts";
import { auditExport, checkpointIn } from "../../src/workbench/ledger/audit.ts";
import { linesOf } from "../../src/workbench/ledger/read.ts";
import { Replays } from "../../src/workbench/ledger/replays.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { countersign } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import { folderOf } from "../workbench/build-folder.ts";
import { exportOf, inTheDatabase, judge, newAgent, PROFILES } from "./export-ledger.ts";

const gateway = await useGateway({ rules: { bundle: DEMO_BUNDLE }, profiles: PROFILES });
const agent = await newAgent(gateway);
const refunds = [40, 300, 900].map((amount) => ["issue_refund", { amount }]);
const [small, held, blocked] = await judge(agent, [
  ...refunds,
  ["issue_refund", "{"],
  ["get_order", '{"id":"\\ud800 é\\u0000 \u2028"}'],
]);
await judge(await newAgent(gateway, "other"), [["get_order", { id: "another tenant's" }]]);
await gateway.restart();
const [, last] = await judge(agent, [
  ["get_order", { id: 1 }],
  ["get_order", '{"id":9007199254740993}'],
]);

const jwks = (await gateway.admin.get("/.well-known/jwks.json")).body;
const keys = new TrustedKeys(jwks, "keys");
const original = await exportOf(gateway.admin);
const replays = new Replays(1000);
afterAll(() => replays.close());

const read = (text) => linesOf(Readable.from([Buffer.from(text)]));
const parsed = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
const written = (lines) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");
const claimsOf = (line) => (line.jws ? decodeJwt(line.jws) : {});
const indexOf = (lines, id) => lines.findIndex((line) => claimsOf(line).jti === id);
const messagesOf = ({ problems }) => problems.map(({ message }) => message).join("\n");

async function audit(text, earlierText = undefined) {
  const earlier = earlierText && (await checkpointIn(read(earlierText), keys, "earlier"));
  return auditExport(read(text), { keys, replays, earlier });
}

/** Signs every entry and the checkpoint again, as whoever holds a key can. */
function resign(lines, signer, change) {
  const heads = new Map();
  const content = new ContentDigest();
  for (const line of lines) {
    const claims = claimsOf(line);
    if (line.type === "entry") {
      line.jws = signer.sign(ENTRY_TYPE, {
        ...claims,
        ...change(claims),
        prev: heads.get(claims.chain)?.digest ?? null,
      });
      heads.set(claims.chain, { chain: claims.chain, seq: claims.seq, digest: digestOf(line.jws) });
    } else if (line.type === "checkpoint") {
      line.jws = signer.sign(CHECKPOINT_TYPE, { ...claims, heads: [...heads.values()], content_digest: content.value });
    }
    content.add(JSON.stringify(line));
  }
  return written(lines);
}
const allowBlocked = ({ jti }) => (jti === blocked ? { verdict: "ACT" } : {});

describe("an export", () => {
  test("verifies, with every verdict reproduced", async () => {
    expect(await audit(original)).toMatchObject({ problems: [], chains: 2, reproduced: 6, unparsed: 1, erased: 0 });
  });

  test("ends with a checkpoint that jose verifies, and holds one tenant", async () => {
    const { payload } = await jwtVerify(parsed(original).at(-1).jws, createLocalJWKSet(jwks), { typ: CHECKPOINT_TYPE });
    expect(payload).toMatchObject({ tenant: "default", heads: [{}, { seq: 2 }] });
    expect(original).not.toContain("another tenant's");
  });

  test("is for auditors", async () => {
    expect((await agent.get("/v1/receipts/export")).status).toBe(403);
    const auditor = await gateway.admin.newKey({ principal: "auditor", roles: ["auditor"], tenant: "other" });
    expect(await audit(await exportOf(auditor))).toMatchObject({ problems: [], reproduced: 1 });
  });

  test("reads the same with a BOM and CRLF, in chunks of any size", async () => {
    const bytes = Buffer.from(`\ufeff${original.replaceAll("\n", "\r\n")}\r\n`);
    const chunks = Array.from({ length: Math.ceil(bytes.length / 7) }, (_, at) => bytes.subarray(at * 7, at * 7 + 7));
    expect((await auditExport(linesOf(Readable.from(chunks)), { keys, replays })).problems).toEqual([]);
  });
});

describe("verify catches", () => {
  const edit = (field, from, to) => (lines, at) => {
    lines[at][field] = lines[at][field].replace(from, to);
  };
  const alterClaims = (lines, at) => {
    const [header, , signature] = lines[at].jws.split(".");
    const payload = Buffer.from(JSON.stringify({ ...claimsOf(lines[at]), verdict: "ACT" })).toString("base64url");
    lines[at].jws = [header, payload, signature].join(".");
  };
  const firstChain = claimsOf(parsed(original)[1]).chain;

  test.each([
    ["an altered verdict", alterClaims, /wrong signature/],
    ["an altered input", edit("input", "900", "90"), /its input is not the one that was signed/],
    ["an altered call", edit("details", "900}", "90}"), /its call is not the one that was signed/],
    ["an altered reason", edit("details", "refunds stop", "refunds go on"), /its reasons are not/],
    [
      "texts that were stripped",
      (lines, at) => Object.assign(lines[at], { input: null, details: null }),
      /file was changed/,
    ],
    ["an input that was stripped", (lines, at) => Object.assign(lines[at], { input: null }), /its input is not/],
    ["a removed entry", (lines, at) => lines.splice(at, 1), /entry \d+ is missing from chain_/],
    ["a repeated entry", (lines, at) => lines.splice(at, 0, lines[at]), /repeated or out of order/],
    ["reordered entries", (lines, at) => lines.splice(at, 2, lines[at + 1], lines[at]), /repeated or out of order/],
    ["a removed last entry", (lines) => lines.splice(-2, 1), /entry 2 is missing from the end of chain_/],
    ["a removed chain", (lines) => lines.splice(-3, 2), /all of chain_\w+ is missing/],
    ["a cut-off tail", (lines, at) => lines.splice(at), /no checkpoint/],
    ["an entry after the checkpoint", (lines, at) => lines.push(lines[at]), /comes after the checkpoint/],
    [
      "an entry in the place of the checkpoint",
      (lines, at) => Object.assign(lines.at(-1), { jws: lines[at].jws }),
      /not a countersign-checkpoint/,
    ],
    ["a line of something else", (lines, at) => lines.splice(at, 0, { type: "note" }), /not one that an export has/],
    [
      "a removed bundle",
      (lines) =>
        lines.splice(
          lines.findIndex(({ type }) => type === "bundle"),
          1,
        ),
      /lacks its bundle/,
    ],
    [
      "another bundle under the same digest",
      (lines) =>
        Object.assign(
          lines.find(({ type }) => type === "bundle"),
          { archive_base64: readFileSync(fixtureBundle("faulty"), "base64") },
        ),
      /the bundle is not sha256:/,
    ],
  ])("%s", async (_, change, message) => {
    const lines = parsed(original);
    change(lines, indexOf(lines, blocked));
    expect(messagesOf(await audit(written(lines)))).toMatch(message);
  });

  test("an empty file", async () => expect(messagesOf(await audit(""))).toMatch(/no checkpoint/));

  test("a whole ledger forged with another key", async () => {
    const forged = resign(parsed(original), await Signer.open({ data_dir: folderOf({}) }), allowBlocked);
    expect(await audit(forged)).toMatchObject({ checkpoint: null, reproduced: 0 });
    expect(messagesOf(await audit(forged))).toMatch(/signed by a key that is not trusted/);
  });

  test("a verdict that the real key signed and the rules do not give", async () => {
    const forged = resign(parsed(original), await Signer.open(gateway.settings), allowBlocked);
    expect((await audit(forged)).problems).toMatchObject([
      { id: blocked, message: "it says ACT, but its rules give BLOCK" },
    ]);
  });

  test("a standing approval that the real key names, and the rules do not allow", async () => {
    const claim = ({ jti }) => (jti === held ? { reuse_of: small } : {});
    const forged = resign(parsed(original), await Signer.open(gateway.settings), claim);
    expect((await audit(forged)).problems).toMatchObject([
      { id: held, message: "it names a standing approval, but its rules allow no reuse" },
    ]);
  });

  test("an ACT past a failed built-in, unless its signed format is that of release 0.1.0", async () => {
    const saved = gunzipSync(readFileSync(packagePath("test/fixtures/store/release-0.1.0/export.jsonl.gz"))).toString();
    const signer = await Signer.open(gateway.settings);
    expect((await audit(resign(parsed(saved), signer, () => ({})))).problems).toEqual([]);
    const { problems } = await audit(resign(parsed(saved), signer, () => ({ v: 2 })));
    expect(problems.map(({ message }) => message.split(":", 2).join(":"))).toEqual([
      "its ACT cannot be reproduced: to_number",
      "its ACT cannot be reproduced: <=",
    ]);
  });

  test("history that the real key rewrote, given an earlier checkpoint", async () => {
    const forged = resign(parsed(original), await Signer.open(gateway.settings), () => ({ principal: "another" }));
    expect((await audit(forged)).problems).toEqual([]);
    const report = await audit(forged, original);
    expect(messagesOf(report)).toMatch(/not the entry that the earlier checkpoint names/);
    expect(report.checkpoint.heads[0].chain).toBe(firstChain);
  });
});

describe("the commands", () => {
  const dir = folderOf({ "my keys.json": JSON.stringify(jwks), "cut.jsonl": written(parsed(original).slice(0, -1)) });
  const cli = (args, url = gateway.url) =>
    countersign(["receipts", ...args], { cwd: dir, env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: gateway.admin.key } });

  test("export to a private file, which verifies with saved or published keys", async () => {
    expect((await cli(["export", "--out", "my ledger.jsonl"])).stdout).toMatch(/^Exported \d+ entries/);
    expect(statSync(join(dir, "my ledger.jsonl")).mode & 0o077).toBe(0);
    for (const source of ["my keys.json", `${gateway.url}/.well-known/jwks.json`]) {
      expect(await cli(["verify", "my ledger.jsonl", "--jwks", source])).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("\nVerified."),
      });
    }
  });

  test("verify fails on a problem, and trusts no key unless told to", async () => {
    const cut = await cli(["verify", "cut.jsonl", "--jwks", "my keys.json"]);
    expect([cut.code, cut.stdout]).toEqual([1, expect.stringContaining("NOT verified: 1 problem")]);
    const bare = await cli(["verify", "cut.jsonl"]);
    expect([bare.code, bare.stderr]).toEqual([1, expect.stringContaining("--jwks")]);
  });

  test("an export that breaks off leaves no file", async () => {
    const server = createServer((_, response) => response.write(original.slice(0, 2000), () => response.destroy()));
    await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
    const { code, stderr } = await cli(
      ["export", "--out", "broken.jsonl"],
      `http://127.0.0.1:${server.address().port}`,
    );
    server.close();
    expect([code, stderr, existsSync(join(dir, "broken.jsonl"))]).toEqual([
      5,
      expect.stringContaining("broke off"),
      false,
    ]);
  });
});

describe("a ledger that lives on", () => {
  test("verifies after erasure, a timeout, a new bundle, and many and large entries, and has lost nothing", async () => {
    const erase = `update ledger set details = null, input = null where id = '${small}'`;
    await inTheDatabase(gateway, [erase], { rules: { bundle: fixtureBundle("faulty") } });
    await judge(agent, [
      ["throwing", {}],
      ["malformed", {}],
      ["endless", {}],
    ]);
    for (let batch = 0; batch < 2; batch++) await judge(agent, Array(300).fill(["any", {}]));
    await judge(agent, Array(4).fill(["any", { text: "x".repeat(700_000) }]));
    const report = await audit(await exportOf(gateway.admin), original);
    expect(report).toMatchObject({ problems: [], erased: 1 });
    expect(report.reproduced + report.rules_failed).toBe(5 + 3 + 600 + 4);
  });

  test("shows a tail deleted from the database only against an earlier checkpoint", async () => {
    const statements = [`delete from ledger where id = '${last}'`, "update ledger set details = null, input = null"];
    await inTheDatabase(gateway, statements);
    const later = await exportOf(gateway.admin);
    expect((await audit(later)).problems).toEqual([]);
    const lastLine = original.trimEnd().split("\n").at(-1);
    expect(messagesOf(await audit(later, lastLine))).toMatch(
      /^entry 2 is missing from the end of .* the earlier checkpoint/,
    );
  });
});
