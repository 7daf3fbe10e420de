// Judges calls under the shadow bundle too, and reports where it differs. No reply waits for it or depends on it.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, MapOf } from "../base/json/shape.ts";
import type { Log } from "../base/log.ts";
import type { Verdict } from "../base/verdict.ts";
import type { Bundle } from "../policy/bundle.ts";
import type { Rules } from "../policy/rules.ts";
import { type InputSource, writeInput } from "./input.ts";
import { type ParserSandbox, parseInSandbox } from "./parsers/arguments.ts";
import { decide } from "./verdict.ts";

export const ShadowReport = Closed(
  {
    compared: Type.Integer(),
    skipped: Type.Integer({ description: "Calls that it was too far behind to judge." }),
    differences: MapOf(Type.Integer(), { description: "Counts by change, such as `ACT to BLOCK`." }),
  },
  { description: "On this replica, since its shadow bundle last changed." },
);
export type ShadowReport = Static<typeof ShadowReport>;

const MAX_BEHIND = 1000;

interface Comparison {
  id: string;
  lane: string;
  verdict: Verdict;
  question: InputSource;
}

interface Deps {
  bundles: { readonly shadow: Bundle | undefined };
  /** On a sandbox of their own, so that a slow shadow rule delays no verdict. */
  rules: Rules;
  sandbox: ParserSandbox;
  log: Log;
}

export class Shadow {
  readonly #deps: Deps;
  #digest: string | undefined;
  #report: ShadowReport = { compared: 0, skipped: 0, differences: {} };
  #behind = 0;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  get report(): ShadowReport {
    const digest = this.#deps.bundles.shadow?.digest;
    if (digest !== this.#digest) this.#report = { compared: 0, skipped: 0, differences: {} };
    this.#digest = digest;
    return this.#report;
  }

  compare({ id, lane, verdict, question }: Comparison): void {
    const { bundles, rules, sandbox, log } = this.#deps;
    const bundle = bundles.shadow;
    if (!bundle) return;
    const { report } = this;
    if (this.#behind >= MAX_BEHIND) {
      report.skipped++;
      return;
    }
    this.#behind++;
    void parseInSandbox(sandbox, bundle.parsers, question.known.call, lane).then(async (parsed) => {
      const { text, doubts } = writeInput(question, bundle.facts, parsed);
      const ruling = await rules.evaluate(bundle, text, lane);
      this.#behind--;
      report.compared++;
      const shadow_verdict = decide(doubts, ruling).verdict;
      if (shadow_verdict === verdict) return;
      const change = `${verdict} to ${shadow_verdict}`;
      report.differences[change] = (report.differences[change] ?? 0) + 1;
      log.info({ receipt_id: id, verdict, shadow_verdict, shadow_digest: bundle.digest }, "the shadow bundle differs");
    });
  }
}
