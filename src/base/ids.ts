// Ids are a prefix and 16 bytes in hex. They sort by time, so indexes grow at one end and pages need only an id.

import { randomFillSync, randomInt } from "node:crypto";
import { v7 } from "uuid";

const bytes = Buffer.alloc(16);
const entropy = Buffer.alloc(16 * 256);
let used = entropy.length;
let lastTime = 0;
let sequence = 0;

export function newId(prefix: string): string {
  if (used === entropy.length) {
    randomFillSync(entropy);
    used = 0;
  }
  const random = entropy.subarray(used, used + 16);
  used += 16;
  const now = Date.now();
  sequence = now > lastTime ? random.readUInt32BE() >>> 1 : sequence + 1;
  lastTime = Math.max(lastTime, now);
  return `${prefix}_${v7({ random, msecs: lastTime, seq: sequence }, bytes).toString("hex")}`;
}

/** The least id that can be made at `time`, for turning a time range into an id range. */
export function firstIdAt(prefix: string, time: Date): string {
  return `${prefix}_${Math.max(0, time.getTime()).toString(16).padStart(12, "0")}`;
}

export function timeOfId(id: string): Date {
  return new Date(Number.parseInt(id.slice(-32, -20), 16));
}

const ALPHANUMERICS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/** For a call that came with no id of its own. Nine alphanumerics are the one form that every provider takes back. */
export function newCallId(): string {
  return Array.from({ length: 9 }, () => ALPHANUMERICS[randomInt(ALPHANUMERICS.length)]).join("");
}
