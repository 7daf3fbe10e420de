import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { facetsOf } from "../../src/memory/search/facets.ts";
import { candidatesFor } from "../../src/memory/search/ground.ts";
import { MemoryIndex } from "../../src/memory/search/index.ts";
import { dateIn } from "../../src/memory/text/dates.ts";
import { runs } from "../support/runs.ts";

const DEFAULTS = { kind: "episode", user_id: null, session_id: null, profile_key: null, occurred_at: 0, created_at: 0 };

function indexOf(...memories) {
  const index = new MemoryIndex();
  for (const each of memories) {
    const memory = typeof each === "string" ? { content: each } : each;
    index.add({ ...DEFAULTS, id: memory.content, ...memory });
  }
  return index;
}

const rank = (index, query, mode = "soft", limit = 10) =>
  candidatesFor(index, { query, facets: facetsOf(query), mode, limit }).filter(({ refusal }) => !refusal);
const found = (...given) => rank(...given).map(({ memory }) => memory.content);

describe("words", () => {
  const cases = [
    ["preferences", "User prefers aisle seats"],
    ["What did I buy?", "Bought two kayaks"],
    ["favorite color", "Favourite colour: teal"],
    ["Do you remember my surname?", "Surname is Okafor"],
    ["allergies", "Allergic to latex"],
    ["CREME BRULEE", "Aime la crème brûlée"],
    ["Hauptstrasse", "Wohnt in der Hauptstraße"],
    ["москва", "Город — Москва"],
    ["قهوة", "يحب قَهْوَة"],
    ["मूंगफली", "उसे मूंगफली पसंद है"],
    ["我对什么过敏？", "用户对花生过敏"],
    ["ダークモードは？", "ユーザーはダークモードが好きです"],
    ["ถั่วลิสง", "ผู้ใช้แพ้ถั่วลิสง"],
    ["땅콩", "사용자는 땅콩을 싫어한다"],
    ["ＩＰＨＯＮＥ", "买了iPhone手机"],
  ];
  const index = indexOf(...cases.map(([, content]) => content));

  test.each(cases)("%s finds %s", (query, content) => {
    expect(found(index, query, "strict")).toEqual([content]);
  });

  test("function words match nothing", () => {
    expect(found(indexOf("What is it that you don't do?"), "What is it that you don’t do?")).toEqual([]);
  });
});

describe("context", () => {
  const talk = ["Where did you go on holiday?", "Madeira, with my sister."];
  const session = (session_id, kind = "episode") => talk.map((content) => ({ content, session_id, kind }));

  test("the answer to a matching question is found in a session, but is no evidence in strict mode", () => {
    expect(found(indexOf(...session("s")), "holiday")).toEqual(talk);
    expect(found(indexOf(...session("s")), "holiday", "strict")).toEqual([talk[0]]);
    expect(found(indexOf(...session(null)), "holiday")).toEqual([talk[0]]);
    expect(found(indexOf(...session("s", "insight")), "holiday")).toEqual([talk[0]]);
  });

  test("a named speaker's own turn comes before one that mentions them", () => {
    expect(found(indexOf("Ann: I paint often", "Bo: Ann paints often"), "What does Ann paint?")[0]).toMatch(/^Ann/);
  });

  test.each(["on 3 March 2024", "on March 3rd", "in March", "on 2024-03-03", "in Mar 2024"])(
    "a query that says %s prefers memories of then",
    (when) => {
      const at = (content, day) => ({ content, occurred_at: Date.parse(day) });
      const index = indexOf(at("Cooked stew", "2024-03-03"), at("Cooked soup", "2024-06-03"));
      expect(found(index, `What did I cook ${when}?`)).toEqual(["Cooked stew", "Cooked soup"]);
    },
  );

  test("may and march are not always months", () => {
    expect(dateIn("May I march on?", [2024])).toBeUndefined();
  });
});

describe("scores", () => {
  test.each([0, 5000])("a threshold of 0.5 parts a full match from a stray word, among %i others", (count) => {
    const others = Array.from({ length: count }, (_, n) => `Unrelated note ${n}`);
    const index = indexOf("User prefers dark mode", "User prefers window seats", ...others);
    const [full, stray] = rank(index, "dark mode preferences").map(({ score }) => score);
    expect(full).toBeGreaterThan(0.8);
    expect(stray).toBeLessThan(0.3);
    expect(rank(index, "window cleaning company invoices")[0].score).toBeLessThan(0.3);
  });

  test("soft mode drops noise that off mode keeps", () => {
    const query = Array.from({ length: 20 }, (_, n) => `word${n}`).join(" ");
    const index = indexOf(query, "word7");
    expect([found(index, query, "soft").length, found(index, query, "off").length]).toEqual([1, 2]);
  });

  test("each part of a question keeps its best evidence, however many match another part", () => {
    const index = indexOf("Blood type O", ...Array.from({ length: 9 }, (_, n) => `Summer garden party plan ${n}`));
    expect(found(index, "What is the summer garden party plan, and my blood type?", "soft", 2)).toContain(
      "Blood type O",
    );
  });

  test("scores lie in 0..1, and retiring a memory is the same as never having had it", () => {
    const word = fc.oneof(
      fc.constantFrom("red", "fox", "Ann:", "花生", "?"),
      fc.string({ unit: "binary", maxLength: 3 }),
    );
    const text = fc.array(word, { maxLength: 6 }).map((words) => words.join(" "));
    const memory = fc.record({ content: text, session_id: fc.constantFrom(null, "a", "b"), retired: fc.boolean() });
    const property = fc.property(fc.array(memory), text, (given, query) => {
      const memories = given.map((each, n) => ({ ...each, id: `m${n}` }));
      const index = indexOf(...memories);
      for (const { id, retired } of memories) if (retired) index.retire(id);
      const ranked = rank(index, query);
      expect(ranked).toEqual(rank(indexOf(...memories.filter(({ retired }) => !retired)), query));
      expect(ranked.filter(({ score }) => !(score > 0 && score <= 1))).toEqual([]);
    });
    fc.assert(property, runs(300));
  });
});

test.each([
  ["What is my name and what am I allergic to?", ["What is my name", "what am I allergic to?"]],
  ["What did Tom and Ann do on May 5, 2023?", ["What did Tom and Ann do on May 5, 2023?"]],
  ["Book a table. Is Dr. Li vegan?", ["Book a table.", "Is Dr. Li vegan?"]],
  ["我叫什么名字，我对什么过敏？", ["我叫什么名字", "我对什么过敏？"]],
  ["Hi, where is my coat? Thanks!", ["where is my coat?"]],
  ["What is it?", []],
])("the facets of %s", (query, facets) => {
  expect(facetsOf(query)).toEqual(facets);
});
