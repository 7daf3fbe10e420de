// How long properties run. TEST_RUNS replaces each one's number of cases, and TEST_SEED its seed.

import { vi } from "vitest";

/** One test holds many cases, and shrinking takes more. Call it at a file's top: this module loads once for many files. */
export const allowLongRuns = () => vi.setConfig({ testTimeout: process.env.TEST_RUNS ? 0 : 300_000 });

export const runs = (usual) => ({
  numRuns: Number(process.env.TEST_RUNS ?? usual),
  seed: Number(process.env.TEST_SEED ?? 1),
});
