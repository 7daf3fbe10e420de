import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/temporary.ts",
    // Files share a process and its loaded modules, which takes minutes off a run.
    isolate: false,
    maxWorkers: "100%",
    // Generous, because they only catch hangs: speed is measured in bench/.
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
