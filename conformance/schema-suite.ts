// Runs the required tests of the JSON Schema Test Suite, drafts 7 and 2020-12, against the tool schema checker.

import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { describeIssues } from "../src/base/errors.ts";
import { readJson } from "../src/base/json/read.ts";
import { isObject, writeJson } from "../src/base/json/value.ts";
import { schemaTasks } from "../src/contract/schema/tasks.ts";
import { combined, type PartResult, readRows } from "./part.ts";

interface Group {
  description: string;
  schema: unknown;
  tests: { description: string; data: unknown; valid: boolean }[];
}

const DRAFTS = {
  draft7: "http://json-schema.org/draft-07/schema#",
  "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
};

/** The share of all tests that must agree, or a checker that refused most schemas would pass. */
const AGREE_AT_LEAST: Record<string, number> = { draft7: 0.97, "draft2020-12": 0.94 };

/** The issues of a schema that names another document, by reference or as its meta-schema. */
const REMOTE = /other documents are never fetched|\/\$schema: /;

async function runDraft(folder: string, draft: string, $schema: string): Promise<PartResult> {
  const { schemaIssues, argumentIssues } = schemaTasks();
  const provided = new Map();
  const counts = { agree: 0, remote: 0, refused: 0, invalidAccepted: 0, validRejected: 0 };
  const wrong: string[] = [];
  for (const file of (await readdir(folder)).filter((name) => name.endsWith(".json"))) {
    for (const { description, schema, tests } of readRows<Group>(join(folder, file), (text) => readJson(text).value)) {
      const schemaText = writeJson(isObject(schema) ? { $schema, ...schema } : schema);
      const issues = schemaIssues(schemaText, provided);
      if (issues.length > 0) {
        counts[REMOTE.test(describeIssues(issues)) ? "remote" : "refused"] += tests.length;
        continue;
      }
      for (const test of tests) {
        const accepted = argumentIssues([schemaText, writeJson(test.data)], provided).length === 0;
        counts[accepted === test.valid ? "agree" : accepted ? "invalidAccepted" : "validRejected"]++;
        if (accepted !== test.valid) wrong.push(`  ${file}: ${description}: ${test.description}`);
      }
    }
  }
  const target = AGREE_AT_LEAST[draft] as number;
  const summary =
    `JSON Schema Test Suite, ${draft}: ${counts.agree} agree, ${counts.refused} have their schema refused, ` +
    `${counts.remote} need a remote document, ${counts.invalidAccepted} invalid values accepted, ` +
    `${counts.validRejected} valid values rejected (target ${Math.round(target * 100)}% agree, and none wrong)`;
  const all = Object.values(counts).reduce((sum, count) => sum + count);
  return { lines: [summary, ...wrong], ok: counts.agree / all >= target && wrong.length === 0 };
}

/** `dataFolder` holds a copy of the suite in `json-schema-test-suite/`. */
export async function schemaSuite(dataFolder: string): Promise<PartResult> {
  const results = await Promise.all(
    Object.entries(DRAFTS).map(([draft, uri]) =>
      runDraft(join(dataFolder, "json-schema-test-suite", "tests", draft), draft, uri),
    ),
  );
  return combined(results);
}
