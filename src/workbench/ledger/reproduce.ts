// Checks the texts beside a signed judgement against its digests, and its verdict against its rules.

import { sameJson } from "../../base/json/canonical.ts";
import { readJson } from "../../base/json/read.ts";
import type { Reason } from "../../base/verdict.ts";
import { replay, storedDoubts } from "../../judge/replay.ts";
import { decide, NO_RULING } from "../../judge/verdict.ts";
import type { Bundle } from "../../policy/bundle.ts";
import { DOUBT_CODES, type DoubtCode, type PolicyInput } from "../../policy/input.ts";
import type { Rules } from "../../policy/rules.ts";
import { protocolOf } from "../../protocols/protocols.ts";
import type { EntryLine } from "../../receipts/checkpoint.ts";
import type { CallClaims, JudgementClaims } from "../../receipts/claims.ts";
import { callDigest, saltedDigest } from "../../receipts/digests.ts";
import type { CallDetails, JudgementDetails } from "../../receipts/receipt.ts";

/** `rules_failed`: they failed or timed out then, so the call was held, and they do not fail that way now. */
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
export function voteFault(claims: CallClaims, { details }: EntryLine): string | undefined {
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
  const digest = input === null ? null : saltedDigest(details.salt, input);
  return digest === claims.input_digest ? undefined : "its input is not the one that was signed";
}

export async function reproduce(
  rules: Rules,
  bundle: Bundle | undefined,
  claims: JudgementClaims,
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
  const again = await replay(rules, bundle, input, (JSON.parse(input) as PolicyInput).doubts);
  const sameVerdict = again.verdict === claims.verdict;
  if (sameVerdict && sameJson(ofRules(again.reasons), ofRules(details.reasons))) return { finding: "reproduced" };
  if (claims.verdict === "ASK" && claims.doubts.includes("advice_error")) return { finding: "rules_failed" };
  if (again.errors.length > 0) return { fault: `its ${claims.verdict} cannot be reproduced: ${again.errors[0]}` };
  if (sameVerdict) return { fault: "its reasons are not those that its rules give" };
  return { fault: `it says ${claims.verdict}, but its rules give ${again.verdict}` };
}
