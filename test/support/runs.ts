// How long properties run. TEST_RUNS replaces each one's number of cases, and TEST_SEED its seed.

import { vi } from "vitest";

// One test holds many cases, and shrinking a failure takes many more.
vi.setConfig({ testTimeout: process.env.TEST_RUNS ? 0 : 300_000 });

export const runs = (usual) => ({
  numRuns: Number(process.env.TEST_RUNS ?? usual),
  seed: Number(process.env.TEST_SEED ?? 1),
});
