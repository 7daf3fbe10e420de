import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // Generous, because they only catch hangs: speed is measured in bench/.
    testTimeout: 60_000,
    hookTimeout: 120_000,
  },
});
