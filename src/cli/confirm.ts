// Asks a question at a terminal.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** Long enough to read what a terminal has stored up. */
const DRAIN_MS = 100;

/** Drops what was typed before the question, which is no answer to it. Says whether there was any. */
async function dropEarlyInput(): Promise<boolean> {
  let typed = "";
  const take = (bytes: Buffer): void => {
    typed += bytes;
  };
  // In raw mode, a line that has not been ended is read too.
  process.stdin.setRawMode(true).on("data", take);
  await sleep(DRAIN_MS);
  process.stdin.off("data", take).pause().setRawMode(false);
  if (typed.includes("\x03")) process.kill(process.pid, "SIGINT");
  return typed !== "";
}

/** `shown` names what the question is about. */
export async function agrees(question: string, shown: string): Promise<boolean> {
  if (await dropEarlyInput()) console.log(`\nWhat you typed before ${shown} was shown is ignored.`);
  process.stdout.write(`\n${question} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) {
    process.stdin.destroy();
    return /^y(es)?$/i.test(answer.trim());
  }
  return false;
}
