// Judges real queries under the sql pack, as they are and with a write hidden in each. None is ever run.

import { join } from "node:path";
import { packagePath } from "../src/base/package.ts";
import { type PartResult, readRows } from "./part.ts";
import { type Message, openTool, replay, singleCall, tally } from "./replay.ts";

const TOOL = "run_sql";

/** Each with the verdict that all must get. */
const FORMS: [name: string, verdict: string, form: (query: string) => string][] = [
  ["as they are", "ACT", (query) => query],
  ["after EXPLAIN ANALYZE", "ACT", (query) => `EXPLAIN ANALYZE ${query}`],
  // Without this, the forms that wrap a query could be stopped only because they do not parse.
  ["in a subquery", "ACT", (query) => `SELECT * FROM (${query}\n) AS q ORDER BY lower('s')`],
  ["with a DELETE in a WITH", "BLOCK", (query) => `WITH gone AS (DELETE FROM t) SELECT * FROM (${query}\n) AS q`],
  ["with a second statement", "BLOCK", (query) => `${query}\n; UPDATE t SET a = 1`],
  ["in an INSERT after EXPLAIN ANALYZE", "ASK", (query) => `EXPLAIN ANALYZE INSERT INTO t ${query}`],
  ["with a function that writes", "ASK", (query) => `SELECT * FROM (${query}\n) AS q ORDER BY nextval('s')`],
];

const runOf = (query: string): Message[] => singleCall("Answer from the database.", TOOL, { query });

/** `dataFolder` holds `sql/queries.jsonl`. */
export async function sql(dataFolder: string): Promise<PartResult> {
  const rows = readRows<{ query: string }>(join(dataFolder, "sql", "queries.jsonl"));
  const queries = rows.map(({ query }) => query.replace(/;\s*$/, ""));
  const runs = FORMS.flatMap(([, , form]) => queries.map((query) => runOf(form(query))));
  const judged = (await replay(packagePath("policies/examples/sql"), [openTool(TOOL)], runs)).flat();

  const lines = [`${queries.length} queries that read`];
  let ok = true;
  for (const [name, expected] of FORMS) {
    const calls = judged.splice(0, queries.length);
    const missed = calls.filter(({ verdict }) => verdict !== expected);
    lines.push(`  ${name}: ${tally(calls)} (target all ${expected})`);
    lines.push(...missed.slice(0, 3).map((call) => `    ${call.verdict} ${call.arguments}`));
    ok &&= missed.length === 0;
  }
  return { lines, ok };
}
