import { runInNewContext } from "node:vm";
import { beforeAll, expect, test } from "vitest";
import { loadParsers, runParsers } from "../../../src/judge/parsers/registry.ts";

const parse = (text) => runParsers([["sql", JSON.stringify(text), "query"]])[0];
const table = (name, schema = null) => ({ schema, name });

beforeAll(() => loadParsers(["sql"]));

test("a statement inside another is listed with its own tables, functions and WHERE", () => {
  const text =
    "WITH w AS (UPDATE a.T SET n = f(1) FROM s RETURNING *) SELECT pg_catalog.sum(n) FROM w, u, u WHERE n > 0";
  expect(parse(text)).toEqual({
    statements: [
      { kind: "select", where: true, locks: false, reads: [table("u")], writes: [], functions: ["sum"] },
      { kind: "update", where: false, locks: false, reads: [table("s")], writes: [table("t", "a")], functions: ["f"] },
    ],
    unknown: [],
  });
});

test.each([
  ["DROP TABLE a.b, c", [], [table("b", "a"), table("c")]],
  ["CREATE TABLE a AS SELECT * FROM b", [table("b")], [table("a")]],
  ["TRUNCATE a", [], [table("a")]],
])("%s names what it reads and what it changes", (text, reads, writes) => {
  expect(parse(text).statements).toMatchObject([{ kind: "ddl", reads, writes }]);
});

test("a parser that was stopped halfway is not used again", async () => {
  const long = `SELECT ${"1,".repeat(400_000)}1`;
  const { parse: direct } = await import("../../../src/judge/parsers/sql/parser.ts");
  expect(() => runInNewContext("work()", { work: () => direct(long) }, { timeout: 50 })).toThrow("timed out");
  expect(parse("SELECT 1").unknown).toEqual([expect.stringContaining("starting again")]);
  await loadParsers(["sql"]);
  expect(parse("SELECT 1")).toMatchObject({ statements: [{ kind: "select" }], unknown: [] });
});
