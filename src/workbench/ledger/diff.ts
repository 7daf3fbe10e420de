// Replays the receipts of an export under a candidate bundle, and groups what changes.

import { decodeJwt } from "jose";
import { CountersignError, messageOf } from "../../base/errors.ts";
import type { Reason } from "../../base/verdict.ts";
import type { Bundle } from "../../policy/bundle.ts";
import type { EntryLine } from "../../receipts/checkpoint.ts";
import type { EntryClaims, JudgementClaims } from "../../receipts/claims.ts";
import { ExportedBundles } from "./bundles.ts";
import { type Change, changeOf, DIRECTIONS, type Direction } from "./change.ts";
import type { Line } from "./read.ts";
import type { Replays } from "./replays.ts";

/** For each direction, so that tightened calls never crowd out a loosened one. */
const MAX_GROUPS = 50;
const EXAMPLES = 3;

export interface Group extends Change {
  count: number;
  /** The ids of the first few. */
  receipts: string[];
}

export interface DiffReport extends Record<Direction, number> {
  unchanged: number;
  /** Less those whose arguments did not parse, which no rule can change. */
  replayed: number;
  /** Not replayed, since retention has erased their input. */
  erased: number;
  /** The largest first within each direction. Calls past the last group are only counted. */
  groups: Group[];
}

export interface DiffOptions {
  candidate: Bundle;
  replays: Replays;
  since?: Date | undefined;
}

/** A reason with no code of its own is known by its message, less the values in it. */
const kindOf = (reason: Reason | null): string | undefined =>
  reason?.code.match(/^(rule_|approval$|facts_missing$)/)
    ? reason.message.replace(/[\d.]+|"[^"]*"(?!:)/g, "")
    : reason?.code;

class Diff {
  readonly #options: DiffOptions;
  readonly #bundles = new ExportedBundles();
  readonly #counts = { loosened: 0, unknown: 0, tightened: 0, unchanged: 0, replayed: 0, erased: 0 };
  readonly #groups: Record<Direction, Map<string, Group>> = {
    loosened: new Map(),
    unknown: new Map(),
    tightened: new Map(),
  };

  constructor(options: DiffOptions) {
    this.#options = options;
  }

  async run(lines: AsyncIterable<Line>): Promise<DiffReport> {
    let whole = false;
    for await (const { number, value } of lines) {
      if (!value) throw damaged(number, "it is not a line of an export");
      const fault = value.type === "bundle" && this.#bundles.add(value);
      if (fault) throw damaged(number, fault);
      if (value.type === "entry") await this.#entry(number, value);
      whole = value.type === "checkpoint";
    }
    await this.#options.replays.settled();
    if (!whole) throw new CountersignError("invalid_setting", "The export ends with no checkpoint: it was cut off.");
    const sorted = (direction: Direction): Group[] =>
      [...this.#groups[direction].values()].sort((a, b) => b.count - a.count);
    return { ...this.#counts, groups: DIRECTIONS.flatMap(sorted) };
  }

  async #entry(number: number, { jws, input }: EntryLine): Promise<void> {
    const { candidate, replays, since } = this.#options;
    const { jti, kind, iat, verdict, input_digest, bundle_digest } = claimsOf(number, jws);
    const bundle = input === null ? undefined : this.#bundles.get(bundle_digest);
    if (kind !== "receipt" || (since && (iat + 1) * 1000 <= since.getTime())) return;
    if (input === null) {
      // No rule runs on arguments that do not parse.
      this.#counts[input_digest === null ? "unchanged" : "erased"]++;
      return;
    }
    if (!bundle) throw damaged(number, `the export lacks the bundle ${bundle_digest}`);
    const work = changeOf(replays, candidate, { verdict, input, bundle }).then(
      (change) => this.#count(jti, change),
      (error: unknown) => Promise.reject(damaged(number, messageOf(error))),
    );
    await replays.add(work, input.length);
  }

  #count(id: string, change: Change | undefined): void {
    this.#counts.replayed++;
    this.#counts[change?.direction ?? "unchanged"]++;
    if (!change) return;
    const groups = this.#groups[change.direction];
    const key = JSON.stringify([change.tool, change.from, change.to, kindOf(change.was), kindOf(change.now)]);
    const group = groups.get(key) ?? { ...change, count: 0, receipts: [] };
    if (group.count++ < EXAMPLES) group.receipts.push(id);
    if (groups.size < MAX_GROUPS) groups.set(key, group);
  }
}

function damaged(line: number, why: string): CountersignError {
  return new CountersignError("invalid_setting", `Cannot replay line ${line} of the export: ${why}.`);
}

function claimsOf(line: number, jws: string): EntryClaims & JudgementClaims {
  try {
    return decodeJwt<EntryClaims & JudgementClaims>(jws);
  } catch {
    throw damaged(line, "its entry is not a JWS");
  }
}

export function diffExport(lines: AsyncIterable<Line>, options: DiffOptions): Promise<DiffReport> {
  return new Diff(options).run(lines);
}
