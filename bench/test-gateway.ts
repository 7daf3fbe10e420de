// How long `startGateway` takes, five times in one process.

import { startGateway } from "../dist/testing.js";

for (let start = 1; start <= 5; start++) {
  const began = performance.now();
  const gateway = await startGateway();
  console.log(`start ${start}: ${Math.round(performance.now() - began)} ms`);
  await gateway.close();
}
