import fc from "fast-check";
import { expect, test } from "vitest";
import { Groups } from "../../src/workbench/ledger/groups.ts";

const CALLS = [..."abcbbbca"].map((tool, at) => ({ tool, at }));

test("groups and their examples are the same in whatever order the replays end", () => {
  fc.assert(
    fc.property(fc.shuffledSubarray(CALLS, { minLength: CALLS.length }), (calls) => {
      const groups = new Groups();
      for (const call of calls) groups.add([call.tool], call, `rcpt_${call.at}`);
      expect(groups.largestFirst()).toEqual([
        { tool: "b", at: 1, count: 4, receipts: ["rcpt_1", "rcpt_3", "rcpt_4"] },
        { tool: "a", at: 0, count: 2, receipts: ["rcpt_0", "rcpt_7"] },
        { tool: "c", at: 2, count: 2, receipts: ["rcpt_2", "rcpt_6"] },
      ]);
    }),
  );
});
