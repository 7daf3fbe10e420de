import { createPrivateKey, generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { decodeJwt, SignJWT } from "jose";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { shapeReader } from "../../src/base/json/shape.ts";
import { createLog } from "../../src/base/log.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { unpack } from "../../src/policy/archive.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { DEFAULT_BUNDLE, DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { BundleSource, BundleStatus } from "../../src/policy/source.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { program } from "../support/needs.ts";
import { folderOf } from "../workbench/build-folder.ts";
import { repack } from "./archives.ts";

const [first, second] = [DEFAULT_BUNDLE, DEMO_BUNDLE].map((path) => readFileSync(path));
const [firstDigest, secondDigest] = [first, second].map((archive) => loadBundle(archive).digest);
const root = mkdtempSync(join(tmpdir(), "bundle source "));
afterAll(() => rmSync(root, { recursive: true }));

function fileOf(content) {
  const path = join(mkdtempSync(join(root, "file-")), "file");
  writeFileSync(path, content);
  return path;
}

async function open(rules, beforeUse = vi.fn(async () => {})) {
  const lines = [];
  const log = createLog("info", { write: (line) => lines.push(line) });
  const settings = parseSettings({ rules: { poll_seconds: 0, ...rules } }).rules;
  const source = await BundleSource.open({ settings, log, beforeUse });
  onTestFinished(() => source.close());
  return { source, lines, beforeUse };
}

async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("with no setting, the shipped bundle is active", async () => {
  const { source, beforeUse } = await open({});
  expect(source.active.digest).toBe(firstDigest);
  expect(source.shadow).toBeUndefined();
  expect(beforeUse.mock.calls).toEqual([[source.active, "active"]]);
  expect(shapeReader(BundleStatus).check(source.status()).ok).toBe(true);
});

test.each([
  [{ bundle: join(root, "absent") }, /active bundle .*absent: there is no such file/],
  [{ bundle: root }, /not a file/],
  [{ shadow_bundle: fileOf("text") }, /shadow bundle .*not a whole .tar.gz/],
  [{ bundle: "http://user:secret@127.0.0.1/b" }, /bundle http:\/\/127.0.0.1\/b: put the URL's credentials/],
])("start-up fails on a bad bundle (%#)", async (rules, message) => {
  await expect(open(rules)).rejects.toMatchObject({ code: "invalid_bundle", message: expect.stringMatching(message) });
});

describe("a file", () => {
  test("is reloaded when it changes, and stored once", async () => {
    const bundle = fileOf(first);
    const { source, beforeUse } = await open({ bundle, poll_seconds: 0.02 });
    writeFileSync(bundle, second);
    await expect.poll(() => source.active.digest, { timeout: 20_000 }).toBe(secondDigest);
    writeFileSync(bundle, second);
    await Promise.all([source.reload(), source.reload()]);
    expect(beforeUse).toHaveBeenCalledTimes(2);
  });

  test("that goes bad leaves the last good bundle, and is logged once", async () => {
    const bundle = fileOf(first);
    const { source, lines } = await open({ bundle });
    writeFileSync(bundle, second.subarray(0, 999));
    await source.reload();
    const error = expect.stringContaining(".tar.gz");
    expect((await source.reload()).active).toMatchObject({ digest: firstDigest, error, failures: 2 });
    expect(lines.filter((line) => line.includes("refused"))).toHaveLength(1);
    writeFileSync(bundle, second);
    expect((await source.reload()).active).toMatchObject({ digest: secondDigest, error: null });
  });

  test("is not used until it is stored", async () => {
    const bundle = fileOf(first);
    const { source, beforeUse } = await open({ bundle });
    beforeUse.mockRejectedValueOnce(new Error("the database is down"));
    writeFileSync(bundle, second);
    expect((await source.reload()).active).toMatchObject({
      digest: firstDigest,
      error: expect.stringContaining("stored"),
    });
    expect((await source.reload()).active).toMatchObject({ digest: secondDigest, error: null });
  });

  test("can be a shadow, whose failure leaves the active bundle alone", async () => {
    const shadow_bundle = fileOf(second);
    const { source, beforeUse } = await open({ shadow_bundle });
    expect(beforeUse).toHaveBeenLastCalledWith(source.shadow, "shadow");
    rmSync(shadow_bundle);
    expect(await source.reload()).toMatchObject({
      active: { digest: firstDigest, error: null },
      shadow: { digest: secondDigest, error: "there is no such file" },
    });
  });
});

describe("a URL", () => {
  test("is polled with its ETag and the operator's headers, and its query stays secret", async () => {
    let served = { status: 200, etag: '"1"', body: first };
    const seen = [];
    const url = await serve(({ headers }, response) => {
      seen.push([headers.authorization, headers["if-none-match"]]);
      if (headers["if-none-match"] === served.etag) response.writeHead(304).end();
      else response.writeHead(served.status, { etag: served.etag }).end(served.body);
    });
    const { source, lines } = await open({ bundle: `${url}/b?token=secret`, headers: { Authorization: "secret" } });
    expect((await source.reload()).active.error).toBeNull();
    served = { status: 500, etag: '"2"', body: "down" };
    expect((await source.reload()).active).toMatchObject({ digest: firstDigest, error: "the server answered 500" });
    served = { status: 200, etag: '"2"', body: second };
    expect((await source.reload()).active).toMatchObject({ digest: secondDigest, error: null });
    expect(seen).toEqual([undefined, '"1"', '"1"', '"1"'].map((etag) => ["secret", etag]));
    expect(JSON.stringify([lines, source.status()])).not.toContain("secret");
  });

  test("may redirect, and another origin does not get the headers", async () => {
    const seen = [];
    const storage = await serve(({ headers }, response) => {
      seen.push(headers["x-api-key"]);
      response.end(second);
    });
    const bundle = await serve((_request, response) => response.writeHead(302, { location: storage }).end());
    const { source } = await open({ bundle, headers: { "X-Api-Key": "secret" } });
    expect(source.active.digest).toBe(secondDigest);
    expect(seen).toEqual([undefined]);
  });

  test("of a profile gets the headers only at an origin that `rules` names, if it names any", async () => {
    const seen = [];
    const serveAs = (name) =>
      serve(({ headers }, response) => {
        seen.push([name, headers.authorization]);
        response.end(first);
      });
    const [central, team] = [await serveAs("central"), await serveAs("team")];
    const headers = { Authorization: "secret" };
    const [near, far] = [`${central}/near`, team].map((bundle) => ({ bundle, bindings: {} }));
    await (await open({ bundle: central, headers })).source.prepare({ near, far });
    await (await open({ headers })).source.prepare({ far });
    expect(seen).toEqual([
      ["central", "secret"],
      ["central", "secret"],
      ["team", undefined],
      ["team", "secret"],
    ]);
  });

  test("that hangs does not hold up closing", async () => {
    let requests = 0;
    const bundle = await serve((_request, response) => requests++ === 0 && response.end(first));
    const { source } = await open({ bundle });
    const reloading = source.reload();
    await expect.poll(() => requests, { timeout: 20_000 }).toBe(2);
    await source.close();
    expect((await reloading).active.error).toBeNull();
  });
});

describe("a verification key", () => {
  const pair = (type, options) =>
    generateKeyPairSync(type, {
      ...options,
      publicKeyEncoding: { type: "spki", format: "pem" },
      privateKeyEncoding: { type: "pkcs8", format: "pem" },
    });
  const keys = pair("ed25519");
  const data = '{"z": 1.50, "é": "<a & b>\\u2028\\b\\u007f", "😀": 9007199254740993, "\\uff21": [null, {}]}';
  const sign = ({ privateKey }) =>
    buildBundle(folderOf({ "data.json": data, [`${"long ".repeat(30)}/règles.rego`]: "package a" }), {
      signingKey: fileOf(`\ufeff${privateKey.replaceAll("\n", "\r\n")}`),
    });

  test("refuses an unsigned bundle", async () => {
    await expect(open({ bundle: fileOf(first), verification_key: keys.publicKey })).rejects.toThrow(/is not signed/);
  });

  test("must be a key", async () => {
    await expect(open({ verification_key: fileOf("text") })).rejects.toThrow(/not a public key/);
  });

  describe.skipIf(!program("opa"))("with a signed bundle", () => {
    test.each([
      ["rsa", { modulusLength: 2048 }],
      ["ec", { namedCurve: "P-256" }],
    ])("accepts %s", async (type, options) => {
      const own = pair(type, options);
      const { source } = await open({ bundle: fileOf(await sign(own)), verification_key: fileOf(own.publicKey) });
      expect(source.status().active.verified).toBe(true);
    });

    test("takes a scope only when it is the one that is set", async () => {
      const signingKey = fileOf(keys.privateKey);
      const staging = fileOf(await buildBundle(undefined, { signingKey, scope: "staging" }));
      const load = (bundle, scope) => open({ bundle, verification_key: keys.publicKey, ...scope });
      await expect(load(staging)).rejects.toThrow(/signed with the scope "staging", .* asks for no scope/);
      await expect(load(staging, { verification_scope: "live" })).rejects.toThrow(/asks for the scope "live"/);
      await expect(load(fileOf(await sign(keys)), { verification_scope: "live" })).rejects.toThrow(/with no scope/);
      const { source } = await load(staging, { verification_scope: "staging" });
      expect(source.status().active.verified).toBe(true);
      await expect(open({ verification_scope: "live" })).rejects.toThrow(/needs rules.verification_key/);
    });

    test("refuses the other signatures that OPA refuses, and one that has expired", async () => {
      const signed = await sign(keys);
      const [token] = JSON.parse(unpack(signed).get(".signatures.json")).signatures;
      const withClaims = (more) =>
        new SignJWT({ ...decodeJwt(token), ...more })
          .setProtectedHeader({ alg: "EdDSA" })
          .sign(createPrivateKey(keys.privateKey));
      for (const [envelope, words] of [
        [{ signatures: [token, token] }, "several signatures"],
        [{ signatures: [token], plugin: "kms" }, "needs a plugin"],
        [{ signatures: [await withClaims({ scope: "staging" })] }, 'the scope "staging"'],
        [{ signatures: [await withClaims({ Scope: "staging" })] }, 'the scope "staging"'],
        [{ signatures: [await withClaims({ exp: 1 })] }, "by its exp claim"],
      ]) {
        const bundle = fileOf(repack(signed, { ".signatures.json": JSON.stringify(envelope) }));
        await expect(open({ bundle, verification_key: keys.publicKey })).rejects.toThrow(words);
      }
    });

    test("refuses another key's signature, and any change", async () => {
      const signed = await sign(keys);
      const bundle = fileOf(signed);
      const { source } = await open({ bundle, verification_key: keys.publicKey });
      const { digest } = source.active;
      for (const [archive, words] of [
        [await sign(pair("ed25519")), "does not verify"],
        [repack(signed, { ".signatures.json": "{}" }), "does not verify"],
        [repack(signed, { "data.json": "{}" }), "data.json was changed"],
        [repack(signed, { "policy.wasm": "other" }), "policy.wasm was changed"],
        [repack(signed, { "policy.wasm": undefined }), "lacks policy.wasm"],
        [repack(signed, { "extra.rego": "package b" }), "was added"],
      ]) {
        writeFileSync(bundle, archive);
        expect((await source.reload()).active).toMatchObject({ digest, error: expect.stringContaining(words) });
      }
    });
  });
});
