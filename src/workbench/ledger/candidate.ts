// What a candidate, which is a bundle and perhaps profiles, makes of one receipt.

import type { BudgetUsage } from "../../base/conditions.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { readJson } from "../../base/json/read.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Settings } from "../../base/settings/settings.ts";
import type { Reason, Verdict } from "../../base/verdict.ts";
import { allowsHosted, bindingFor, type Governance, governanceOf } from "../../contract/governance.ts";
import { profileOf } from "../../identity/caller.ts";
import { isAdviceError } from "../../judge/doubts.ts";
import { tracesValues } from "../../judge/guard.ts";
import { codesOf } from "../../judge/input.ts";
import { parseInSandbox } from "../../judge/parsers/arguments.ts";
import { type Replayed, replay, storedDoubts } from "../../judge/replay.ts";
import type { Bundle } from "../../policy/bundle.ts";
import type { FactName, PolicyInput } from "../../policy/input.ts";
import { judgeObserved, type ObservedDetails } from "./observed.ts";
import type { Replays } from "./replays.ts";

export interface Candidate {
  bundle: Bundle;
  /** Without them, each call keeps the binding that it had. */
  settings?: Pick<Settings, "profiles" | "limits"> | undefined;
  /** The bundles that profiles have of their own, by the profile's name. */
  own?: ReadonlyMap<string, Bundle>;
}

export interface JudgedInput {
  verdict: Verdict;
  withheld: boolean;
  input: PolicyInput;
  /** The input as it was signed. */
  text: string;
  /** The usage that it saw. */
  budgets?: BudgetUsage[] | undefined;
  /** The bundle that judged it. */
  bundle: Bundle;
  /** Set if it was only observed. */
  details?: ObservedDetails | undefined;
}

/** `mode` is that of the candidate's profile. */
export type Prediction = (Replayed & { mode?: Governance["mode"] | undefined }) | { unknown: Reason };

const unknown = (code: string, message: string): Prediction => ({ unknown: { code, message } });

/** The fields of the history are not asked of an input that has no history at all, which is reason enough. */
function hasFact(input: PolicyInput, fact: FactName): boolean {
  const [name, field] = fact.split(".") as [string, string?];
  if (field) return (input.history ?? []).every((entry) => field in entry);
  return name in input || (name === "history_gap" && "history" in input);
}

function absentFacts(bundle: Bundle, { input, bundle: old, details }: JudgedInput): FactName[] {
  // The guard alone is given only some of a call's values.
  if (!details && !old.facts.has("sources") && bundle.facts.has("sources")) return ["sources"];
  // If a fact could not be computed for the old bundle, the input has an `advice_error` that the candidate might not get.
  const wanted = input.doubts.includes("advice_error") ? old.facts : [];
  return [...new Set([...bundle.facts, ...wanted])].filter((fact) => !hasFact(input, fact));
}

/** The rules on the recorded input, with its arguments parsed as they want them. */
async function replayInput(
  replays: Replays,
  bundle: Bundle,
  stored: JudgedInput,
  input = stored.input,
): Promise<Prediction> {
  if (input.guard && !bundle.hasGuard) return unknown("guard_missing", "the candidate lacks the guard");
  let next = input;
  if (!sameJson(bundle.parsers, stored.bundle.parsers)) {
    const { parsed, doubts } = await parseInSandbox(replays.sandbox, bundle.parsers, input.call, "replay");
    const failure = doubts.find(isAdviceError);
    if (failure) return { unknown: failure };
    const others = storedDoubts(input.doubts.filter((code) => code !== "parse_incomplete"));
    next = { ...input, parsed, doubts: codesOf([...others, ...doubts]) };
  }
  return replay(replays.rules, bundle, next === stored.input ? stored.text : writeJson(next), next.doubts);
}

/** A receipt that was not observed has only what its own binding needed, so no more than the verdict can differ. */
function withBinding(bundle: Bundle, governance: Governance, input: PolicyInput): PolicyInput | undefined {
  const { binding, schema } = bindingFor(governance, input.call.name);
  const needsMore =
    schema || tracesValues(binding) || bundle.facts.has("sources") || input.doubts.includes("arguments_invalid");
  const [was, now] = [input.binding, binding].map((one) => one && { ...one, verdict: null });
  return needsMore || !sameJson(was, now) ? undefined : { ...input, binding };
}

async function underProfile(
  replays: Replays,
  under: Parameters<typeof judgeObserved>[1],
  stored: JudgedInput,
): Promise<Prediction> {
  const { input, details } = stored;
  const { bundle, governance } = under;
  if (!details) {
    const rebound = withBinding(bundle, governance, input);
    if (rebound) return replayInput(replays, bundle, stored, rebound);
    return unknown("facts_missing", "only a receipt that was observed can be judged under this binding");
  }
  const hosted = details.observed.hosted.find((type) => !allowsHosted(governance, type));
  if (hosted !== undefined) {
    const message = `the request would be refused, since hosted_tools lacks ${JSON.stringify(hosted)}`;
    return {
      verdict: "BLOCK",
      reasons: [{ code: "hosted_tool_not_allowed", message }],
      doubts: [],
      terms: [],
      errors: [],
    };
  }
  if (!sameJson(details.observed.markers ?? {}, governance.markers ?? {})) {
    return unknown("facts_missing", "the receipt's facts were drawn with other markers");
  }
  const judged = await judgeObserved(
    replays,
    { ...under, governance: { ...governance, mode: "enforce" } },
    input,
    details,
  );
  return { ...judged, errors: judged.doubts.filter(isAdviceError).map(({ message }) => message) };
}

export async function predict(
  replays: Replays,
  { settings, own, ...given }: Candidate,
  stored: JudgedInput,
): Promise<Prediction> {
  const { input, details } = stored;
  const name = input.binding?.source === "request" ? null : input.caller.profile;
  const bundle = (name !== null && own?.get(name)) || given.bundle;
  if (details && input.doubts.includes("advice_error")) {
    return unknown("advice_error", "the call could not be judged in full when it was observed");
  }
  const absent = absentFacts(bundle, stored);
  if (absent.length > 0) {
    return unknown("facts_missing", `the receipt lacks ${absent.map((fact) => `input.${fact}`).join(" and ")}`);
  }
  if (!settings || name === null) return replayInput(replays, bundle, stored);
  if (!Object.hasOwn(settings.profiles, name)) {
    return unknown(
      "profile_missing",
      `the settings lack the profile ${JSON.stringify(name)}; add it, or pass --profile`,
    );
  }
  const governance = governanceOf(profileOf(settings.profiles, name), undefined);
  return {
    ...(await underProfile(replays, { bundle, governance, limits: settings.limits }, stored)),
    mode: governance.mode,
  };
}

/** With every digit of its numbers. */
export const inputIn = (text: string): PolicyInput => readJson(text).value as PolicyInput;
