// The engine's thread: passes protocol bytes through PGlite, and ends at the first sign of damage.

import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { messageOf } from "../../base/errors.ts";
import type { EngineMessage } from "./engine.ts";
import { startPglite } from "./pglite.ts";

/** The exit status with which PGlite unwinds from an ordinary SQL error. */
const SQL_ERROR = 100;

const port = parentPort as MessagePort;
const send = (message: EngineMessage): void => port.postMessage(message);

function fail(failure: string): never {
  send({ failure });
  process.exit(1);
}

const pglite = await startPglite(workerData, fail).catch((error) => fail(messageOf(error)));

// PGlite swallows whatever this throws, and would carry on with damaged memory.
const step = pglite.Module._PostgresMainLoopOnce;
pglite.Module._PostgresMainLoopOnce = () => {
  try {
    step();
  } catch (error) {
    if ((error as { status?: number }).status !== SQL_ERROR) fail(messageOf(error));
    throw error;
  }
};

let closing = false;
port.on("message", async (message: Uint8Array | "close") => {
  if (closing) return;
  if (message === "close") {
    closing = true;
    await pglite.close();
    process.exit(0);
  }
  // The raw stream, since the other entries also parse every reply.
  await pglite.execProtocolRawStream(message, { syncToFs: false, onRawData: (bytes) => send(bytes.slice()) });
});
send("ready");
