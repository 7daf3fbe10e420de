// Judges calls under the shadow bundle too, and reports where it differs. No reply waits for it or depends on it.

import { setImmediate } from "node:timers/promises";
import { getHeapStatistics } from "node:v8";
import { type Static, Type } from "@sinclair/typebox";
import { Closed, MapOf } from "../base/json/shape.ts";
import type { Log } from "../base/log.ts";
import { TimeSlicer } from "../base/time-slicer.ts";
import type { Bundle } from "../policy/bundle.ts";
import type { Rules } from "../policy/rules.ts";
import { type InputSource, inputWriter, type WrittenInput } from "./input.ts";
import { type ParserSandbox, parseInSandbox } from "./parsers/arguments.ts";
import { type Decision, decide } from "./verdict.ts";

export const ShadowReport = Closed(
  {
    compared: Type.Integer(),
    skipped: Type.Integer({
      description: "Calls that it was too far behind to judge, or that differed because of a timeout or an outage.",
    }),
    differences: MapOf(Type.Integer(), { description: "Counts by change, such as `ACT to BLOCK`." }),
  },
  { description: "On this replica, since its shadow bundle last changed." },
);
export type ShadowReport = Static<typeof ShadowReport>;

const MAX_BEHIND = 1000;
/** For the requests that have been answered, and are kept only for the shadow. */
const MAX_KEPT_BYTES = getHeapStatistics().heap_size_limit / 16;
/** Of the inputs that have been written and not yet judged. */
const MAX_SENT_CHARACTERS = 500_000;

interface Comparison {
  id: string;
  lane: string;
  /** The active bundle's. */
  decision: Decision;
  question: InputSource;
  /** The heap that its request takes, which the calls of one conversation share. */
  weight: number;
}

type Queued = Comparison & { bundle: Bundle; report: ShadowReport };

interface Deps {
  bundles: { readonly shadow: Bundle | undefined };
  /** On a sandbox of their own, so that a slow shadow rule delays no verdict. */
  rules: Rules;
  sandbox: ParserSandbox;
  log: Log;
}

/** A timeout or an outage says nothing about the rules. */
const isTransient = ({ doubts }: Decision): boolean => doubts.some(({ retryable }) => retryable);

export class Shadow {
  readonly #deps: Deps;
  #digest: string | undefined;
  #report: ShadowReport = { compared: 0, skipped: 0, differences: {} };
  readonly #queue: Queued[] = [];
  /** For each request in the queue, its weight and the number of its calls there. */
  readonly #kept = new Map<InputSource["conversation"], { weight: number; calls: number }>();
  #keptBytes = 0;
  #draining = false;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  get report(): ShadowReport {
    const digest = this.#deps.bundles.shadow?.digest;
    if (digest !== this.#digest) this.#report = { compared: 0, skipped: 0, differences: {} };
    this.#digest = digest;
    return this.#report;
  }

  compare(comparison: Comparison): void {
    const bundle = this.#deps.bundles.shadow;
    if (!bundle) return;
    const { report } = this;
    if (this.#queue.length >= MAX_BEHIND || !this.#keep(comparison)) {
      report.skipped++;
      return;
    }
    this.#queue.push({ ...comparison, bundle, report });
    if (!this.#draining) void this.#drain();
  }

  /** False if there is no room for its request. */
  #keep({ question: { conversation }, weight }: Comparison): boolean {
    const kept = this.#kept.get(conversation) ?? { weight, calls: 0 };
    if (kept.calls === 0) {
      if (this.#keptBytes > 0 && this.#keptBytes + weight > MAX_KEPT_BYTES) return false;
      this.#keptBytes += weight;
      this.#kept.set(conversation, kept);
    }
    kept.calls++;
    return true;
  }

  #letGo({ question: { conversation } }: Comparison): void {
    const kept = this.#kept.get(conversation);
    if (!kept || --kept.calls > 0) return;
    this.#keptBytes -= kept.weight;
    this.#kept.delete(conversation);
  }

  /** Inputs are written on the main thread, so it writes a few at a time, and lets requests run between. */
  async #drain(): Promise<void> {
    const { sandbox, log } = this.#deps;
    this.#draining = true;
    while (this.#queue.length > 0) {
      await setImmediate();
      const sent: Promise<void>[] = [];
      const slicer = new TimeSlicer();
      for (let characters = 0; characters < MAX_SENT_CHARACTERS && !slicer.due; ) {
        const next = this.#queue.shift();
        if (!next) break;
        const { bundle, question, lane } = next;
        try {
          const parsed = await parseInSandbox(sandbox, bundle.parsers, question.known.call, lane);
          const input = inputWriter(question, bundle.facts, parsed)(question.doubts);
          characters += input.text.length;
          sent.push(this.#judge(next, input));
        } catch (err) {
          next.report.skipped++;
          log.warn({ receipt_id: next.id, err }, "the shadow bundle could not be given a call");
        }
        this.#letGo(next);
      }
      await Promise.all(sent);
    }
    this.#draining = false;
  }

  async #judge({ id, lane, bundle, report, decision: active }: Queued, { text, doubts }: WrittenInput): Promise<void> {
    const { rules, log } = this.#deps;
    const { verdict } = active;
    const decision = decide(doubts, await rules.evaluate(bundle, text, lane));
    if (decision.verdict !== verdict && (isTransient(decision) || isTransient(active))) {
      report.skipped++;
      return;
    }
    report.compared++;
    const shadow_verdict = decision.verdict;
    if (shadow_verdict === verdict) return;
    const change = `${verdict} to ${shadow_verdict}`;
    report.differences[change] = (report.differences[change] ?? 0) + 1;
    log.info({ receipt_id: id, verdict, shadow_verdict, shadow_digest: bundle.digest }, "the shadow bundle differs");
  }
}
