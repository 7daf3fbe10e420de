import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { V8_FLAGS } from "./test/support/v8-flags.ts";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/temporary.ts",
    // Files share a process and its loaded modules, which takes minutes off a run.
    isolate: false,
    // More than the cores, since many tests wait for a timer or for another process.
    maxWorkers: availableParallelism() + 2,
    execArgv: V8_FLAGS,
    // Generous, because they only catch hangs: speed is measured in bench/.
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
