// The histogram of stage times. prom-client's own hashes its labels at every observation, five times a request.

export type Stage = "contract" | "memory" | "upstream" | "judge" | "commit";

const NAME = "countersign_stage_seconds";
const BOUNDS = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 90, Number.POSITIVE_INFINITY];

export class StageTimes {
  readonly #stages = new Map<Stage, { sum: number; counts: number[] }>();

  observe(stage: Stage, seconds: number): void {
    let times = this.#stages.get(stage);
    if (!times) {
      times = { sum: 0, counts: BOUNDS.map(() => 0) };
      this.#stages.set(stage, times);
    }
    times.sum += seconds;
    (times.counts[BOUNDS.findIndex((bound) => seconds <= bound)] as number)++;
  }

  /** In the Prometheus text format. */
  text(): string {
    const lines = [`# HELP ${NAME} Time in each stage of a request.`, `# TYPE ${NAME} histogram`];
    for (const [stage, { sum, counts }] of this.#stages) {
      let count = 0;
      for (const [at, bound] of BOUNDS.entries()) {
        count += counts[at] as number;
        lines.push(`${NAME}_bucket{le="${Number.isFinite(bound) ? bound : "+Inf"}",stage="${stage}"} ${count}`);
      }
      lines.push(`${NAME}_sum{stage="${stage}"} ${sum}`, `${NAME}_count{stage="${stage}"} ${count}`);
    }
    return `${lines.join("\n")}\n`;
  }
}
