// One value for how a request is governed, whether the caller's `tool_advice` or the operator's profile chose it.

import { writeJson } from "../base/json/value.ts";
import type { ToolAdvice } from "../base/options.ts";
import type { Markers, Profile, ProfileBinding } from "../base/settings/profiles.ts";
import type { InputBinding } from "../policy/input.ts";

export type Mode = Profile["mode"];

export interface Governance {
  source: InputBinding["source"];
  mode: Mode;
  wait_seconds: number;
  bindings: Record<string, ProfileBinding>;
  /** Where a profile's policy records are. */
  collection_id?: string | undefined;
  markers?: Markers | undefined;
}

export interface ResolvedBinding {
  binding: InputBinding | null;
  /** The operator's schema, as JSON text. */
  schema?: string | undefined;
}

export function governanceOf(profile: Profile | undefined, advice: ToolAdvice | undefined): Governance {
  if (profile) return { source: "profile", ...profile };
  return { source: "request", mode: "hold", wait_seconds: 0, bindings: {}, ...advice };
}

export function bindingFor({ source, bindings }: Governance, tool: string): ResolvedBinding {
  const chosen = Object.hasOwn(bindings, tool) ? bindings[tool] : source === "profile" ? bindings["*"] : undefined;
  if (!chosen) return { binding: null };
  const binding = {
    source,
    policy_key: chosen.policy_key,
    action_key: chosen.action_key ?? tool,
    context: chosen.context ?? {},
    target_argument: chosen.target_argument ?? null,
    fixed_arguments: chosen.fixed_arguments ?? {},
    verdict: chosen.verdict ?? null,
  };
  return { binding, schema: chosen.parameters && writeJson(chosen.parameters) };
}
