// One value for how a request is governed, whether the caller's `tool_advice` or the operator's profile chose it.

import { matchesGlob, mostSpecificKeys } from "../base/glob.ts";
import { sameJson } from "../base/json/canonical.ts";
import { writeJson } from "../base/json/value.ts";
import type { ToolAdvice } from "../base/options.ts";
import type { Known, Markers, Profile, ProfileBinding } from "../base/settings/profiles.ts";
import type { NamedProfile } from "../identity/caller.ts";
import type { InputBinding } from "../policy/input.ts";

export type Mode = Profile["mode"];

export interface Governance {
  source: InputBinding["source"];
  /** The profile's. */
  name?: string;
  mode: Mode;
  /** Where the profile's own bundle is. */
  bundle?: string | undefined;
  wait_seconds: number;
  refusal_retries?: number;
  bindings: Record<string, ProfileBinding>;
  /** Where a profile's policy records are. */
  collection_id?: string | undefined;
  hosted_tools?: string[] | undefined;
  markers?: Markers | undefined;
  known?: Known | undefined;
  user_messages?: Profile["user_messages"] | undefined;
}

export interface ResolvedBinding {
  binding: InputBinding | null;
  /** The operator's schema, as JSON text. */
  schema?: string | undefined;
}

export function governanceOf(profile: NamedProfile | undefined, advice: ToolAdvice | undefined): Governance {
  if (profile) return { source: "profile", ...profile };
  return { source: "request", mode: "hold", wait_seconds: 0, bindings: {}, ...advice };
}

export const allowsHosted = ({ hosted_tools = [] }: Pick<Governance, "hosted_tools">, type: string): boolean =>
  hosted_tools.some((glob) => matchesGlob(glob, type));

const STRICTEST_FIRST: ProfileBinding["verdict"][] = ["block", "ask", undefined, "act"];

const checksOf = ({ verdict, ...checks }: ProfileBinding): unknown => checks;

/** Several, if globs tie. */
export function bindingsOf({ source, bindings }: Governance, tool: string): ProfileBinding[] {
  const keys = source === "profile" ? mostSpecificKeys(bindings, tool) : Object.hasOwn(bindings, tool) ? [tool] : [];
  return keys.map((key) => bindings[key] as ProfileBinding);
}

export function bindingFor(governance: Governance, tool: string): ResolvedBinding {
  const { source, name } = governance;
  const [chosen, ...others] = bindingsOf(governance, tool).sort(
    (one, other) => STRICTEST_FIRST.indexOf(one.verdict) - STRICTEST_FIRST.indexOf(other.verdict),
  );
  if (!chosen) return { binding: null };
  // Only one of the globs that tie is applied, so if another asks for different checks a person must decide.
  const settled = chosen.verdict === "block" || others.every((other) => sameJson(checksOf(other), checksOf(chosen)));
  const binding = {
    source,
    policy_key: chosen.policy_key ?? name ?? "default",
    action_key: chosen.action_key ?? tool,
    context: chosen.context ?? {},
    target_argument: chosen.target_argument ?? null,
    fixed_arguments: chosen.fixed_arguments ?? {},
    verdict: settled ? (chosen.verdict ?? null) : ("ask" as const),
    ...(chosen.effect && { effect: chosen.effect, targets: chosen.targets ?? [] }),
  };
  return { binding, schema: chosen.parameters && writeJson(chosen.parameters) };
}
