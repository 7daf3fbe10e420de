// Verifies an export in one pass: signatures, chains, the digests of texts, verdicts and the checkpoint.

import { isReusable } from "../../approvals/reuse.ts";
import { CountersignError } from "../../base/errors.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { readJson } from "../../base/json/read.ts";
import type { Reason } from "../../base/verdict.ts";
import { checkRecorded } from "../../judge/budgets/usage.ts";
import { replay, storedDoubts } from "../../judge/replay.ts";
import { decide, NO_RULING } from "../../judge/verdict.ts";
import type { Bundle } from "../../policy/bundle.ts";
import { DOUBT_CODES, type DoubtCode, type PolicyInput } from "../../policy/input.ts";
import type { Rules } from "../../policy/rules.ts";
import { protocolOf } from "../../protocols/protocols.ts";
import { CHECKPOINT_TYPE, type Checkpoint, ContentDigest, type EntryLine } from "../../receipts/checkpoint.ts";
import type { CallClaims, EntryClaims, JudgementClaims } from "../../receipts/claims.ts";
import { budgetsDigest, callDigest, saltedDigest } from "../../receipts/digests.ts";
import { ENTRY_FORMAT, ENTRY_TYPE, formatOf } from "../../receipts/format.ts";
import type { CallDetails, JudgementDetails } from "../../receipts/receipt.ts";
import { ChainVerifier, type TrustedKeys } from "../../receipts/verify.ts";
import { ExportedBundles, type Line } from "./read.ts";
import type { Replays } from "./replays.ts";

/** `rules_failed`: the rules failed or timed out when the call was judged, so it was held, but they run now. */
export type Finding = "reproduced" | "erased" | "unparsed" | "rules_failed";
export type Reproduction = { finding: Finding } | { fault: string };

const DOUBTS: ReadonlySet<string> = new Set(DOUBT_CODES);
const ofRules = (reasons: Reason[]): Reason[] => reasons.filter(({ code }) => !DOUBTS.has(code));

function detailsOf(text: string): JudgementDetails | undefined {
  try {
    const details = readJson(text).value as JudgementDetails;
    return details.reasons.every(({ code }) => typeof code === "string") ? details : undefined;
  } catch {
    return undefined;
  }
}

const ANOTHER_CALL = "its call is not the one that was signed";

function signsCall(claims: CallClaims, { salt, call_digest }: CallDetails): boolean {
  return call_digest !== undefined && saltedDigest(salt, call_digest) === claims.salted_call_digest;
}

/** A vote has no details in format 1, or once they are erased. */
function voteFault(claims: CallClaims, { details }: EntryLine): string | undefined {
  try {
    return details === null || signsCall(claims, JSON.parse(details)) ? undefined : ANOTHER_CALL;
  } catch {
    return "its details cannot be read";
  }
}

function textFault(claims: JudgementClaims, details: JudgementDetails, input: string | null): string | undefined {
  const call = protocolOf(details.protocol).readCall(details.tool_call);
  const signed = claims.call_digest ?? (signsCall(claims, details) && details.call_digest);
  if (!call || callDigest(call) !== signed) return ANOTHER_CALL;
  if ((details.budgets && budgetsDigest(details.salt, details.budgets)) !== claims.budgets_digest) {
    return "its budgets' usage is not the one that was signed";
  }
  const digest = input === null ? null : saltedDigest(details.salt, input);
  return digest === claims.input_digest ? undefined : "its input is not the one that was signed";
}

export async function reproduce(
  rules: Rules,
  bundle: Bundle | undefined,
  claims: JudgementClaims & { reuse_of?: string },
  { details: detailsText, input }: EntryLine,
): Promise<Reproduction> {
  if (detailsText === null && input === null) return { finding: "erased" };
  const details = detailsOf(detailsText ?? "");
  if (!details) return { fault: "its details cannot be read" };
  const fault = textFault(claims, details, input);
  if (fault) return { fault };

  if (input === null) {
    const { verdict } = decide(storedDoubts(claims.doubts as DoubtCode[]), NO_RULING);
    if (verdict === claims.verdict) return { finding: "unparsed" };
    return { fault: `it says ${claims.verdict}, but no rule ran` };
  }
  if (!bundle) return { fault: `the export lacks its bundle, ${claims.bundle_digest}` };
  const ruled = await replay(rules, bundle, input, (JSON.parse(input) as PolicyInput).doubts);
  const again = checkRecorded(ruled, details.budgets);
  if (claims.reuse_of && again.errors.length === 0 && again.verdict !== "ACT" && !isReusable(again)) {
    return { fault: "it names a standing approval, but its rules allow no reuse" };
  }
  const sameCharges = sameJson(again.budgets ?? [], details.budgets ?? []);
  const sameVerdict = again.verdict === claims.verdict;
  if (sameVerdict && sameCharges && sameJson(ofRules(again.reasons), ofRules(details.reasons)))
    return { finding: "reproduced" };
  if (claims.verdict === "ASK" && claims.doubts.includes("advice_error")) return { finding: "rules_failed" };
  if (again.errors.length > 0) return { fault: `its ${claims.verdict} cannot be reproduced: ${again.errors[0]}` };
  if (!sameCharges) return { fault: "its charges are not those that its rules give" };
  if (sameVerdict) return { fault: "its reasons are not those that its rules give" };
  return { fault: `it says ${claims.verdict}, but its rules give ${again.verdict}` };
}

const MAX_PROBLEMS = 100;

export interface AuditProblem {
  line: number;
  /** The entry's id, as it claims. */
  id: string | null;
  message: string;
}

export interface AuditReport extends Record<Finding, number> {
  entries: number;
  chains: number;
  /** Null unless it is there and its signature is good. */
  checkpoint: Checkpoint | null;
  problem_count: number;
  /** The first hundred. */
  problems: AuditProblem[];
}

export interface AuditOptions {
  keys: TrustedKeys;
  replays: Replays;
  earlier?: Checkpoint | undefined;
}

/** From an earlier export, or from its last line alone. */
export async function checkpointIn(lines: AsyncIterable<Line>, keys: TrustedKeys, source: string): Promise<Checkpoint> {
  let last: Line | undefined;
  for await (const line of lines) last = line;
  const opened =
    last?.value?.type === "checkpoint" ? keys.open<Checkpoint>(last.value.jws, CHECKPOINT_TYPE) : undefined;
  if (opened?.claims && !opened.fault) return opened.claims;
  const message = opened ? `The checkpoint in ${source} ${opened.fault}.` : `${source} does not end with a checkpoint.`;
  throw new CountersignError("invalid_setting", message);
}

class Audit {
  readonly #options: AuditOptions;
  readonly #chains: ChainVerifier;
  readonly #bundles = new ExportedBundles();
  readonly #content = new ContentDigest();
  readonly #report: AuditReport = {
    entries: 0,
    chains: 0,
    reproduced: 0,
    erased: 0,
    unparsed: 0,
    rules_failed: 0,
    checkpoint: null,
    problem_count: 0,
    problems: [],
  };

  constructor(options: AuditOptions) {
    this.#options = options;
    this.#chains = new ChainVerifier(options.earlier);
  }

  async run(lines: AsyncIterable<Line>): Promise<AuditReport> {
    let ended = false;
    let last = 0;
    for await (const { number, text, value } of lines) {
      last = number;
      if (ended) this.#note(number, "the line comes after the checkpoint");
      else if (!value) this.#note(number, "the line is not one that an export has");
      else if (value.type === "entry") await this.#entry(number, value);
      else if (value.type === "bundle") this.#note(number, this.#bundles.add(value));
      else if (value.type === "checkpoint") this.#checkpoint(number, value.jws);
      ended ||= value?.type === "checkpoint";
      this.#content.add(text);
    }
    await this.#options.replays.settled();
    if (!ended) this.#note(last, "the export ends with no checkpoint: it was cut off");
    this.#report.problems.sort((a, b) => a.line - b.line);
    return { ...this.#report, chains: this.#chains.chains };
  }

  async #entry(number: number, entry: EntryLine): Promise<void> {
    const { keys, replays } = this.#options;
    this.#report.entries++;
    const { claims, fault } = keys.open<EntryClaims & JudgementClaims>(entry.jws, ENTRY_TYPE);
    const id = typeof claims?.jti === "string" ? claims.jti : null;
    // The format is signed, so a newer entry cannot claim the older semantics.
    const semantics = claims && formatOf(claims) === 1 ? "lenient" : "strict";
    const bundle = claims && entry.input !== null ? this.#bundles.get(claims.bundle_digest, semantics) : undefined;
    if (fault || !claims) return this.#note(number, fault, id);

    for (const misplaced of this.#chains.follow(entry.jws, claims)) this.#note(number, misplaced, id);
    if (formatOf(claims) > ENTRY_FORMAT) return this.#note(number, "it is of a newer format: upgrade Countersign", id);
    if (claims.kind === "vote") this.#note(number, voteFault(claims, entry), id);
    if (claims.kind !== "receipt" && claims.kind !== "release") return;
    const work = reproduce(replays.rules, bundle, claims, entry).then((result) => {
      if ("fault" in result) this.#note(number, result.fault, id);
      else this.#report[result.finding]++;
    });
    await replays.add(work, (entry.input?.length ?? 0) + (entry.details?.length ?? 0));
  }

  #checkpoint(number: number, jws: string): void {
    const { claims, fault } = this.#options.keys.open<Checkpoint>(jws, CHECKPOINT_TYPE);
    if (fault || !claims) {
      this.#note(number, `the checkpoint ${fault}`);
      return;
    }
    this.#report.checkpoint = claims;
    for (const lost of this.#chains.conclude(claims)) this.#note(number, lost);
    if (claims.content_digest !== this.#content.value) this.#note(number, "the file was changed after it was exported");
  }

  #note(line: number, message: string | undefined, id: string | null = null): void {
    if (message === undefined) return;
    if (this.#report.problem_count++ < MAX_PROBLEMS) this.#report.problems.push({ line, id, message });
  }
}

export function auditExport(lines: AsyncIterable<Line>, options: AuditOptions): Promise<AuditReport> {
  return new Audit(options).run(lines);
}
