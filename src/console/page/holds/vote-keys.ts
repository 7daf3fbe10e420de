// The keys that lead to a vote. Someone who believes that they are in the comment field must not vote by typing.

import { useLayoutEffect } from "preact/hooks";
import type { VoteRequest } from "../../../approvals/vote.ts";
import { isInField } from "../browser.ts";

export const SHORTCUTS = { j: "next", k: "previous", c: "comment", a: "go to Approve", d: "go to Deny", r: "refresh" };

export type VoteChoice = VoteRequest["decision"];

const DECISIONS: Record<string, VoteChoice> = { a: "approve", d: "deny" };

/** A character this soon after another goes on the same run. Once a run is plainly text, slow typing counts too. */
const RUN_MS = 500;
const TEXT_MS = 3000;
const ENDS_RUN = /^(Escape|Tab|Arrow)/;

/** It outlives a ballot, since a `j` in a sentence opens the next hold. */
const run = { until: 0, isText: false };

interface Actions {
  /** For an `a` or a `d` that stands alone. */
  choose(decision: VoteChoice): void;
  /** For any other character outside a field. `isStray` unless it did something else, such as open the next hold. */
  typed(event: KeyboardEvent, isStray: boolean): void;
}

export function useVoteKeys({ choose, typed }: Actions): void {
  useLayoutEffect(() => {
    const press = (event: KeyboardEvent): void => {
      const { key, timeStamp } = event;
      if (ENDS_RUN.test(key)) run.until = 0;
      if (!/^.$/u.test(key) || isInField(event) || event.ctrlKey || event.metaKey) return;
      const goesOn = timeStamp < run.until;
      run.isText = (goesOn && run.isText) || !(key in SHORTCUTS || key === " ");
      run.until = timeStamp + (run.isText ? TEXT_MS : RUN_MS);
      const decision = DECISIONS[key];
      if (decision && !goesOn && !event.altKey) choose(decision);
      else typed(event, run.isText || decision !== undefined);
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}
