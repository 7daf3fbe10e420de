// What is counted and timed while requests run. No label holds text that a caller or a model chose.

import { LRUCache } from "lru-cache";
import { Counter, Histogram, Registry } from "prom-client";
import type { ErrorCode } from "./errors.ts";
import type { Verdict } from "./verdict.ts";

type Stage = "contract" | "memory" | "upstream" | "judge" | "commit";

export type Verdicts = Record<Verdict, number>;

const none = (): Verdicts => ({ ACT: 0, ASK: 0, BLOCK: 0 });

export class Meters {
  readonly registry = new Registry();
  readonly #stages = new Histogram({
    name: "countersign_stage_seconds",
    help: "Time in each stage of a request.",
    labelNames: ["stage"],
    buckets: [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 90],
    registers: [this.registry],
  });
  readonly #verdicts = none();
  readonly #byTenant = new LRUCache<string, Verdicts>({ max: 10_000 });
  readonly #requests = new Counter({
    name: "countersign_requests_total",
    help: "HTTP requests, by route and by error code or ok.",
    labelNames: ["route", "code"],
    registers: [this.registry],
  });
  readonly #upstreamErrors = new Counter({
    name: "countersign_upstream_errors_total",
    help: "Failed attempts at a completion, also those that a fallback made up for.",
    labelNames: ["upstream", "code"],
    registers: [this.registry],
  });
  readonly #unjudged = new Counter({
    name: "countersign_unjudged_total",
    help: "Observed requests that could not be judged, by the error that enforce would have answered with.",
    labelNames: ["code"],
    registers: [this.registry],
  });
  readonly #extractions = new Counter({
    name: "countersign_extraction_calls_total",
    help: "Model calls made by learning jobs, by whether the provider answered.",
    labelNames: ["result"],
    registers: [this.registry],
  });
  readonly #extractionTokens = new Counter({
    name: "countersign_extraction_tokens_total",
    help: "Tokens of those calls, as the provider reports them.",
    labelNames: ["type"],
    registers: [this.registry],
  });

  /** Each call of the result times the stage that has just ended. */
  stopwatch(): (stage: Stage) => void {
    let last = performance.now();
    return (stage) => {
      const now = performance.now();
      this.#stages.observe({ stage }, (now - last) / 1000);
      last = now;
    };
  }

  answered(route: string, code: ErrorCode | "ok"): void {
    this.#requests.inc({ route, code });
  }

  upstreamFailed(upstream: string, code: ErrorCode): void {
    this.#upstreamErrors.inc({ upstream, code });
  }

  extracted(result: "ok" | "error", tokens: { input?: unknown; output?: unknown } = {}): void {
    this.#extractions.inc({ result });
    for (const [type, count] of Object.entries(tokens)) {
      if (typeof count === "number" && Number.isFinite(count) && count > 0) this.#extractionTokens.inc({ type }, count);
    }
  }

  unjudged(code: ErrorCode): void {
    this.#unjudged.inc({ code });
  }

  judged(tenant: string, verdict: Verdict): void {
    let own = this.#byTenant.get(tenant);
    if (!own) {
      own = none();
      this.#byTenant.set(tenant, own);
    }
    own[verdict]++;
    this.#verdicts[verdict]++;
  }

  /** Of one tenant, or of all. */
  verdicts(tenant?: string): Verdicts {
    return tenant === undefined ? this.#verdicts : (this.#byTenant.get(tenant) ?? none());
  }
}
