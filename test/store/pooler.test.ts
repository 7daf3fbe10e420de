import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { checkPostgres } from "../../src/cli/operations/doctor/services.ts";
import { openDatabase } from "../../src/store/database.ts";
import { sqlState } from "../../src/store/failure.ts";
import { type FreshStore, freshPostgres, onServer } from "../support/database.ts";
import { postgresUrl, program } from "../support/needs.ts";
import { proxyTo } from "./proxy.ts";
import { startPooler } from "./servers.ts";

const pgbouncer = program("pgbouncer");
const server = process.env.TEST_DIRECT_POSTGRES_URL ?? postgresUrl();
const log = createLog("silent");
const doctor = (database_url) => checkPostgres({ database_url, data_dir: "" });

let store: FreshStore;
async function pooled(settings) {
  const { url, stop } = await startPooler(pgbouncer, store.url, settings);
  onTestFinished(stop);
  return url;
}

describe.skipIf(!pgbouncer || !server)("behind PgBouncer", () => {
  beforeAll(async () => {
    store = await freshPostgres(server);
    return store.remove;
  });

  async function open(settings) {
    const url = await pooled(settings);
    const database = await openDatabase({ ...store, url, log });
    onTestFinished(database.close);
    return { url, ...database };
  }

  const SETTINGS = `select ${["synchronous_commit", "statement_timeout", "transaction_isolation", "timezone"].map(
    (name) => `current_setting('${name}') as ${name}`,
  )}`;

  test("another client's settings do not reach a transaction, nor the gateway's another client", async () => {
    const { url, db, transaction } = await open({ default_pool_size: 1 });
    expect((await onServer(url, SETTINGS)).rows).toEqual((await onServer(store.url, SETTINGS)).rows);
    await onServer(
      url,
      `set synchronous_commit = off; set statement_timeout = 0; set timezone = 'Asia/Tokyo';
       set default_transaction_isolation = serializable`,
    );
    const own = {
      synchronous_commit: "on",
      statement_timeout: "4s",
      transaction_isolation: "read committed",
      timezone: "UTC",
    };
    expect((await db.execute(SETTINGS)).rows).toEqual([own]);
    expect((await transaction((tx) => tx.execute(SETTINGS))).rows).toEqual([own]);
    expect((await onServer(url, SETTINGS)).rows).toMatchObject([{ synchronous_commit: "off", statement_timeout: "0" }]);
  });

  test("a prepared statement runs on any session, and a failure, even at commit, is reported", async () => {
    const { db } = await open({ default_pool_size: 2 });
    await db.execute("create table numbers (n int unique deferrable initially deferred)");
    const insert = (n) => db.$client.query({ name: "number", text: "insert into numbers values ($1)", values: [n] });
    await Promise.all(Array.from({ length: 40 }, (_, n) => insert(n)));
    expect([await insert(1).catch(sqlState), await insert("x").catch(sqlState)]).toEqual(["23505", "22P02"]);
    expect((await db.execute("select from numbers")).rowCount).toBe(40);
  });

  test("a lone statement is sent with its commit, before any answer has come", async () => {
    const { url, db } = await open();
    await db.execute("create table sent (n int)");
    const proxy = await proxyTo(url);
    onTestFinished(proxy.close);
    const unanswered = await openDatabase({ ...store, url: proxy.url, log });
    proxy.dropAnswers();
    const inserting = unanswered.db.$client.query("insert into sent values ($1)", [1]).catch(() => {});
    await expect.poll(async () => (await db.execute("select from sent")).rowCount).toBe(1);
    proxy.stop();
    await inserting;
    await unanswered.close();
  });

  test("doctor names the pooler, and a mode that cannot work", async () => {
    expect(await doctor(await pooled())).toMatchObject({ status: "ok", message: expect.stringContaining("pooler") });
    expect((await doctor(store.url)).message).not.toContain("pooler");
    expect((await doctor(await pooled({ pool_mode: "statement" }))).fix).toContain("pool_mode");
  });

  describe.skipIf(!program("openssl"))("sslmode", () => {
    const folder = mkdtempSync(join(tmpdir(), "countersign-tls-"));
    afterAll(() => rmSync(folder, { recursive: true }));
    const urls = {};
    beforeAll(async () => {
      chmodSync(folder, 0o755);
      for (const [name, host] of Object.entries({ named: "IP:127.0.0.1", misnamed: "DNS:db.invalid" })) {
        const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name}`;
        const files = `-addext subjectAltName=${host} -keyout ${name}.key -out ${name}.crt`;
        execFileSync("openssl", `${request} ${files}`.split(" "), { cwd: folder, stdio: "ignore" });
        for (const kind of ["key", "crt"]) chmodSync(join(folder, `${name}.${kind}`), 0o644);
      }
      const tls = (name) => ({
        client_tls_sslmode: "require",
        client_tls_key_file: join(folder, `${name}.key`),
        client_tls_cert_file: join(folder, `${name}.crt`),
      });
      const stops = [];
      for (const [name, settings] of Object.entries({ plain: {}, named: tls("named"), misnamed: tls("misnamed") })) {
        const { url, stop } = await startPooler(pgbouncer, store.url, settings);
        urls[name] = url;
        stops.push(stop);
      }
      return () => Promise.all(stops.map((stop) => stop()));
    });

    test.each([
      ["plain", "", "ok"],
      ["plain", "sslmode=prefer", "ok"],
      ["plain", "sslmode=require", "Turn on TLS"],
      ["named", "", "ok"],
      ["named", "sslmode=allow", "ok"],
      ["named", "sslmode=require", "ok"],
      ["named", "sslmode=disable", "sslmode=require"],
      ["named", "sslmode=verify-full", "sslrootcert"],
      ["named", "sslmode=verify-full&sslrootcert=@named.crt", "ok"],
      ["named", "sslmode=require&sslrootcert=@misnamed.crt", "sslrootcert"],
      ["named", "sslmode=require&sslrootcert=@absent.crt", "Cannot read sslrootcert"],
      ["named", "ssl=true", "sslrootcert"],
      ["named", "sslrootcert=@named.crt", "ok"],
      ["misnamed", "sslrootcert=@misnamed.crt", "host that the certificate names"],
      ["named", "sslmode=verify-ca", "needs sslrootcert"],
      ["named", "sslmode=required", "must be one of"],
      ["misnamed", "sslmode=verify-ca&sslrootcert=@misnamed.crt", "ok"],
      ["misnamed", "sslmode=verify-full&sslrootcert=@misnamed.crt", "host that the certificate names"],
    ])("a %s server with %j: %s", async (name, query, expected) => {
      const { status, message, fix } = await doctor(`${urls[name]}?${query.replace("@", `${folder}/`)}`);
      expect(status === "ok" ? status : (fix ?? message)).toContain(expected);
      expect(fix ?? "").not.toContain("password");
    });
  });
});
