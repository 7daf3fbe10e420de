import { sql } from "drizzle-orm";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { historyOf } from "../../src/judge/facts/history.ts";
import { findPhrases } from "../../src/judge/facts/token-index.ts";
import { addressesIn, eachToken } from "../../src/judge/facts/tokens.ts";
import { dateIn } from "../../src/memory/text/dates.ts";
import { termsOf } from "../../src/memory/text/terms.ts";
import { readTranscript } from "../../src/protocols/chat/transcript.ts";
import { openDatabase } from "../../src/store/database.ts";
import { textArray } from "../../src/store/insert.ts";
import { freshStore } from "../support/database.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { anyText, madeOf } from "./texts.ts";

allowLongRuns();

const prose = fc.oneof(anyText, madeOf([..."as1𝒜 .,;-/'’@:~\u200b\n", "https://", "mailto:", "example.com", "'s"]));

test("tokens cover a text once, and its addresses are parts of it", () => {
  const covers = (text) => {
    let done = 0;
    eachToken(text, (start, end) => {
      expect([start, end > start]).toEqual([done, true]);
      done = end;
    });
    expect(done).toBe(text.length);
    expect(addressesIn(text).filter((address) => address === "" || !text.includes(address))).toEqual([]);
  };
  fc.assert(fc.property(prose, covers), runs(1000));
});

test("phrases are found where a plain search finds them", () => {
  const tokens = (maxLength) => fc.array(fc.nat(2), { minLength: 1, maxLength });
  const agrees = (phrases, texts) => {
    const maskOf = (phrase) =>
      texts.reduce((mask, text, at) => mask + (text.join("").includes(phrase.join("")) ? 2 ** at : 0), 0);
    expect(findPhrases(phrases, texts)).toEqual(phrases.map(maskOf));
  };
  fc.assert(fc.property(fc.array(tokens(4)), fc.array(tokens(12), { maxLength: 4 }), agrees), runs(1000));
});

test("messages of any shape give a history of named calls", () => {
  const loose = (usual) =>
    fc.oneof({ arbitrary: usual, weight: 4 }, { arbitrary: fc.jsonValue({ maxDepth: 1 }), weight: 1 });
  const id = loose(fc.constantFrom("a", "b"));
  const called = loose(fc.record({ name: id, arguments: loose(fc.json({ maxDepth: 1 })) }));
  const message = fc.record({
    role: loose(fc.constantFrom("assistant", "tool", "function")),
    content: loose(anyText),
    name: id,
    tool_call_id: id,
    function_call: called,
    tool_calls: loose(fc.array(loose(fc.record({ id, function: called })), { maxLength: 2 })),
  });
  const reads = (messages) => {
    const limits = { json_depth: 128, json_values: 1_000_000, history_bytes: 200 };
    for (const entry of JSON.parse(
      historyOf(readTranscript(messages), { arguments: true, result: true }, limits).text,
    )) {
      expect([typeof entry.name, Object.values(entry).includes(undefined)]).toEqual(["string", false]);
    }
  };
  fc.assert(fc.property(fc.array(message, { maxLength: 4 }), reads), runs(300));
});

test("any query gives terms with no spaces, and dates that are periods", () => {
  const query = fc.oneof(
    prose,
    madeOf(["in ", "May", "ſep", "sept. ", "2023", "-", "00", "19", "31st ", " ", ", ", "of "]),
  );
  const reads = (text) => {
    expect(termsOf(text).filter((term) => !/^\S+$/.test(term))).toEqual([]);
    for (const { start, end } of dateIn(text, [2024])?.periods ?? []) expect(start).toBeLessThan(end);
  };
  fc.assert(fc.property(query, reads), runs(1000));
});

test("the database reads a text array as it was given", async () => {
  const store = await freshStore();
  const database = await openDatabase({ ...store, log: createLog("silent") });
  onTestFinished(() => database.close().then(store.remove));
  const item = fc.option(anyText.map((text) => text.replaceAll("\0", "")));
  const arrives = async (items) => {
    const { rows } = await database.db.execute(sql`select to_json(${sql.param(textArray(items))}::text[]) as items`);
    expect(rows[0].items).toEqual(items.map((text) => text?.toWellFormed() ?? null));
  };
  await fc.assert(fc.asyncProperty(fc.array(item), arrives), runs(100));
});
