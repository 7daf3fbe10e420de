// Options that several commands take.

import { InvalidArgumentError, Option } from "commander";
import { instantOf, isInstant } from "../base/json/instant.ts";

export const JSON_OUTPUT = ["--json", "print JSON, for scripts"] as const;

/** Parses an option's value. */
export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(text);
}

export function instant(text: string): Date {
  if (isInstant(text)) return instantOf(text);
  throw new InvalidArgumentError("It must be a date such as 2030-01-07, or a time such as 2030-01-07T12:00:00Z.");
}

/** Collects the values of an option that can be repeated. */
export const another = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** More than the gateway's default, so that a slower machine reaches the same verdicts. */
export const judgeMsOption = (): Option =>
  new Option("--judge-ms <ms>", "time for the rules on one call").argParser(positiveInteger).default(2000);
