import fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryIndex } from "../../../src/memory/search/index.ts";
import { Coverage } from "../../../src/memory/subscribe/match/coverage.ts";
import { Matcher } from "../../../src/memory/subscribe/match/matcher.ts";
import { runs } from "../../support/runs.ts";

const SEED = "The customer asked about dark mode preferences.";
const PAIR = ["User prefers dark mode", "User prefers window seats"];
const TALK = `Thanks for calling, I have the account open in front of me. The last order left the warehouse on Monday and
  the courier tried twice, so I would prefer to send it to the office instead. Billing shows one unpaid invoice. `;

function listener(memories, filters = {}) {
  const index = new MemoryIndex();
  const rest = { kind: "episode", user_id: null, session_id: null, profile_key: null, occurred_at: 0, created_at: 0 };
  for (const [id, memory] of memories.entries())
    index.add({ id: String(id), ...rest, ...(typeof memory === "string" ? { content: memory } : memory) });
  const all = { confidence_threshold: 0.6, kind_filter: [], time_scope_us: 0, ...filters };
  const matcher = new Matcher(new Coverage(), all);
  return async (...feeds) => {
    const matches = [];
    for (const text of feeds) matches.push(...(await matcher.feed(index, text)));
    return matches.map(({ memory }) => memory.content);
  };
}

const long = `${TALK.repeat(20)}${SEED} ${TALK.repeat(20)}`;

test.for([
  { how: "alone", feeds: [SEED] },
  { how: "inside one long feed", feeds: [long] },
  { how: "a word at a time in a long transcript", feeds: long.split(/\s+/) },
])("a sentence finds its memory and not the other: $how", async ({ feeds }) => {
  expect(await listener(PAIR)(...feeds)).toEqual([PAIR[0]]);
});

test("words far apart do not add up, in one feed or in several", async () => {
  const parts = ["It is dark. ", TALK.repeat(2), "Which mode?"];
  expect(await listener(PAIR)(...parts)).toEqual([]);
  expect(await listener(PAIR)(parts.join(""))).toEqual([]);
});

test("a memory is found among thousands that share its frame, and they are not", async () => {
  const others = Array.from({ length: 5000 }, (_, at) => `User prefers item${at}`);
  expect(await listener([...others, ...PAIR], { confidence_threshold: 0.5 })(SEED)).toEqual([PAIR[0]]);
});

test("a memory longer than the window is found when it is read out", async () => {
  const memory = Array.from({ length: 200 }, (_, at) => `word${at}`).join(" ");
  expect(await listener([memory])(memory)).toEqual([memory]);
});

test("one feed finds every match that passes the filters, best first and once", async () => {
  const insights = [...Array(150).fill("Dark mode tires her eyes"), "Dark mode tires her"];
  const memories = ["Dark mode", ...insights.map((content) => ({ content, kind: "insight" }))];
  const hear = listener(memories, { kind_filter: ["insight"], confidence_threshold: 0.1 });
  expect([await hear(SEED), await hear("Yes")]).toEqual([insights.toReversed(), []]);
});

test("text with no spaces matches", async () => {
  expect(await listener(["喜欢深色模式", "喜欢靠窗座位"])("请打开深色模式")).toEqual(["喜欢深色模式"]);
});

test("how a text is cut into feeds does not change what it finds", async () => {
  const words = (minLength, maxLength) =>
    fc.array(
      fc.nat(60).map((at) => `w${at}`),
      { minLength, maxLength, size: "max" },
    );
  const threshold = fc.integer({ min: 0, max: 10 }).map((tenths) => tenths / 10);
  const memories = fc.array(
    words(1, 8).map((each) => each.join(" ")),
    { maxLength: 30 },
  );
  await fc.assert(
    fc.asyncProperty(memories, words(1, 90), threshold, async (known, text, confidence_threshold) => {
      const found = async (feeds) => (await listener(known, { confidence_threshold })(...feeds)).sort();
      expect(await found([text.join(" ")])).toEqual(await found(text));
    }),
    runs(100),
  );
});
