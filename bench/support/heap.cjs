// Preloaded into a gateway: at SIGUSR2 it collects garbage and writes down the heap that is left.

const { writeFileSync } = require("node:fs");
const { dirname, join } = require("node:path");

process.on("SIGUSR2", () => {
  globalThis.gc();
  writeFileSync(join(dirname(process.env.COUNTERSIGN_CONFIG), "heap"), String(process.memoryUsage().heapUsed));
});
