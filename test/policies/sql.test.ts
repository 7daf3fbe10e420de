// The SQL here is only judged. None is ever run.

import { beforeAll, describe, expect, it } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { LocalJudge } from "../../src/workbench/test/judge.ts";
import { runTests } from "../../src/workbench/test/run.ts";
import { program } from "../support/needs.ts";

const PACK = packagePath("policies/examples/sql");

/** By the code of a reason that each must get. */
const QUERIES = {
  "ACT sql_read": `
    TABLE orders
    VALUES (1), (2); SELECT 1;
    SELECT $$; DROP TABLE a$$, "delete" FROM "update" /* /* nested */ ; DROP TABLE a */
    WITH api_keys AS (SELECT 1) SELECT * FROM api_keys
    WITH RECURSIVE api_keys AS (SELECT 1 UNION SELECT * FROM api_keys) TABLE api_keys
    SELECT * FROM public.salaries, api_keys_help
    SELECT extract(year FROM d), trim(a), a LIKE 'x' ESCAPE '!', d AT TIME ZONE 'UTC', a BETWEEN 1 AND 2 FROM t
    SELECT e.key, g.n, (ARRAY[1])[1], j->>'a' FROM t, jsonb_each(j) e, generate_series(1, 3) g(n)
    SELECT table_name FROM information_schema.tables`,
  "ASK sql_write": `
    INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 2
    SELECT 1; DELETE FROM t WHERE a = 1
    EXPLAIN (ANALYZE) UPDATE t SET a = 1 WHERE b
    EXPLAIN ANALYZE WITH w AS (INSERT INTO t VALUES (1)) SELECT 1
    (WITH w AS (INSERT INTO t VALUES (1)) SELECT 1) UNION SELECT 2
    WITH t AS (SELECT 1) INSERT INTO t VALUES (1)
    MERGE INTO t USING s ON t.a = s.a WHEN MATCHED THEN DELETE
    COPY t FROM STDIN`,
  "ASK sql_function": `
    SELECT pg_terminate_backend(1)
    SELECT * FROM dblink_exec('a', 'DELETE FROM t')
    SELECT query_to_xml('TABLE api_keys', true, true, '')
    SELECT count(*) FILTER (WHERE nextval('s') > 0) FROM t
    SELECT 1 FROM t ORDER BY (SELECT set_config('role', 'admin', false)) LIMIT 1
    SELECT evil.lower(a) FROM t
    SELECT "LOWER"(a) FROM t
    SELECT ('s'::regclass).nextval
    SELECT s.nextval FROM unnest(ARRAY['s'::regclass]) s
    SELECT unnest.nextval FROM unnest(ARRAY['s'::regclass])
    SELECT s.nextval FROM unnest(ARRAY['s'::regclass]) s, (SELECT 1 FROM unnest(ARRAY[1]) s(nextval)) q
    SELECT 1 OPERATOR(evil.+) 2
    SELECT 1 FROM t WHERE a === ANY (SELECT 1)
    SELECT * FROM t TABLESAMPLE evil(1)`,
  "ASK sql_lock": `
    SELECT * FROM (SELECT * FROM t FOR SHARE) q
    LOCK t`,
  "ASK sql_not_a_query": `
    COPY (SELECT 1) TO PROGRAM 'true'
    COMMIT; SELECT 1
    NOTIFY jobs
    VACUUM FULL t
    PREPARE p AS SELECT 1`,
  "ASK parse_incomplete": `
    DO $$ BEGIN DELETE FROM t; END $$
    CALL cleanup()
    EXPLAIN ANALYZE EXECUTE p
    SELECT 1\0; DROP TABLE t
    SELECT 'a\\', '; DROP TABLE t; --'
    -- nothing
    SELECT 1 \\gexec`,
  "BLOCK sql_no_where": `
    UPDATE t SET a = (SELECT b FROM s WHERE c) -- WHERE a = 1
    WITH w AS (DELETE FROM t RETURNING *) SELECT * FROM w WHERE a
    COPY (DELETE FROM t RETURNING *) TO STDOUT
    PREPARE p AS DELETE FROM t`,
  "BLOCK sql_ddl": `
    SELECT * INTO copy FROM t
    SELECT 1 INTO copy UNION SELECT 2
    EXPLAIN ANALYZE SELECT 1 INTO copy
    EXPLAIN ANALYZE CREATE TABLE copy AS SELECT 1
    TRUNCATE t
    GRANT ALL ON t TO PUBLIC
    ALTER SYSTEM SET fsync = off
    CREATE FUNCTION f() RETURNS int LANGUAGE sql RETURN 1`,
  "BLOCK sql_forbidden_table": `
    SELECT * FROM shop.public.API_KEYS
    SELECT * FROM U&"api\\005Fkeys"
    SELECT * FROM salaries
    WITH api_keys AS (SELECT * FROM api_keys) SELECT * FROM api_keys
    WITH a AS (TABLE api_keys), api_keys AS (SELECT 1) TABLE a
    WITH api_keys AS (SELECT 1) SELECT * FROM public.api_keys
    SELECT * FROM (WITH api_keys AS (SELECT 1) SELECT 1) a, api_keys
    UPDATE t SET a = k.a FROM api_keys k WHERE k.b
    COPY api_keys TO STDOUT
    SELECT most_common_vals FROM pg_stats`,
};

describe.skipIf(!program("opa"))("the sql pack", { timeout: 60_000 }, () => {
  let judge = null;
  beforeAll(async () => {
    judge = await LocalJudge.open(loadBundle(await buildBundle(PACK)), []);
  }, 60_000);

  it("passes its cases on both engines, and they fire every rule", async () => {
    const { results, unfired } = await runTests(PACK);
    expect(new Set(results.map(({ status }) => status))).toEqual(new Set(["passed"]));
    expect(unfired).toEqual([]);
  });

  it.each(Object.entries(QUERIES))("gives %s", async (expected, lines) => {
    for (const query of lines.trim().split(/\n +/)) {
      const { verdict, reasons } = await judge.judge({ call: { name: "run_sql", arguments: { query } } });
      const given = reasons.map(({ code }) => `${verdict} ${code}`);
      expect.soft(given, query).toContain(expected);
      expect.soft(given.join(), query).not.toContain("advice_error");
    }
  });

  it.each([
    ["run_sql", {}],
    ["run_sql", { query: "" }],
    ["run_sql", { query: ["SELECT 1"] }],
    ["other", { query: "SELECT 1" }],
  ])("holds %s %j", async (name, args) => {
    expect((await judge.judge({ call: { name, arguments: args } })).verdict).toBe("ASK");
  });
});
