// Inputs for rules, with every field that the gateway always sets.

import { readFileSync } from "node:fs";
import { loadBundle } from "../../src/policy/bundle.ts";

export const bundleAt = (path) => loadBundle(readFileSync(path));

export const inputOf = (name, args = {}, rest = {}) => ({
  call: { name, arguments: args, target: null },
  binding: null,
  action: null,
  outcomes: { evaluated: 0, successes: 0, failures: 0, success_lower_bound: 0 },
  caller: { tenant: "default", principal: "agent", groups: [], profile: null },
  request: { collection_id: "c", user_id: null, session_id: null, model: "m", metadata: {} },
  doubts: [],
  time: { unix_ms: 1_700_000_000_123, rfc3339: "2023-11-14T22:13:20.123Z" },
  ...rest,
});

export const textOf = (...parts) => JSON.stringify(inputOf(...parts));
