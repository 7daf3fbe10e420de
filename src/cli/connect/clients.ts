// What each client must be told to use the gateway, and what its profile needs.

import type { LONGEST_WAIT, Profile } from "../../base/settings/profiles.ts";

export interface ClientSetup {
  /** Where the settings go. Null if they are variables for a shell. */
  file: string | null;
  settings: string;
  profile: Partial<Profile>;
  /** What else must be done, once the settings are saved. */
  steps: string[];
}

/** Not `COUNTERSIGN_KEY`, which may be an approver's: an agent's commands inherit its variables. */
export const AGENT_KEY = "COUNTERSIGN_AGENT_KEY";

/** Not imported, since every command loads this file, and the settings' shapes are slow to load. */
const STREAMED_WAIT: typeof LONGEST_WAIT.streamed = 3600;
const CODEX_MODELS = "countersign-models.json";

const json = (value: unknown): string => JSON.stringify(value, null, 2);
const shellQuoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/** With no verdict, every call is left to the rules, and is held if none allows it. */
const profile = (wait_seconds: number): Partial<Profile> => ({
  wait_seconds,
  refusal_retries: 2,
  bindings: { "*": {} },
});

/** A profile file of Codex's own, so that the user's `config.toml` is left as it is. */
const codex = (url: string): ClientSetup => ({
  file: "~/.codex/countersign.config.toml",
  settings: `model_provider = "countersign"
# In code mode a model's calls are hidden in a script. This catalogue turns it off.
model_catalog_json = "${CODEX_MODELS}"
# The provider runs searches itself, so they cannot be judged.
web_search = "disabled"

[model_providers.countersign]
name = "Countersign"
base_url = ${JSON.stringify(`${url}/v1`)}
env_key = "${AGENT_KEY}"`,
  profile: profile(STREAMED_WAIT),
  steps: [
    `Write the catalogue, and again after each update of Codex:\ncodex debug models --bundled | countersign connect codex --models > ~/.codex/${CODEX_MODELS}`,
    "Start it:\ncodex --profile countersign",
  ],
});

function opencode(url: string): ClientSetup {
  const options = { baseURL: `${url}/v1`, apiKey: `{env:${AGENT_KEY}}` };
  const provider = { openai: { options }, anthropic: { options } };
  return {
    file: "~/.config/opencode/opencode.json",
    // Any other provider would be a way round the gateway.
    settings: json({ enabled_providers: Object.keys(provider), provider }),
    profile: profile(STREAMED_WAIT),
    steps: ["Start it with a model that the gateway's upstream has:\nopencode --model openai/MODEL"],
  };
}

/** Each variable for a URL goes with one for the key. */
function variables(wait_seconds: number, ...pairs: [urlName: string, url: string, keyName: string][]): ClientSetup {
  const lines = pairs.flatMap(([urlName, url, keyName]) => [
    `export ${urlName}=${shellQuoted(url)}`,
    `export ${keyName}="\${${AGENT_KEY}:?}"`,
  ]);
  return { file: null, settings: lines.join("\n"), profile: profile(wait_seconds), steps: [] };
}

/** An unstreamed request cannot be kept alive, and the SDKs send it again after five minutes. */
const SDK_WAIT = 120;

const openai = (url: string): ClientSetup => variables(SDK_WAIT, ["OPENAI_BASE_URL", `${url}/v1`, "OPENAI_API_KEY"]);
const both = (url: string, anthropicUrl: string): ClientSetup =>
  variables(
    SDK_WAIT,
    ["OPENAI_BASE_URL", `${url}/v1`, "OPENAI_API_KEY"],
    ["ANTHROPIC_BASE_URL", anthropicUrl, "ANTHROPIC_API_KEY"],
  );

/** By the client's name. `url` is the gateway's, with no `/v1`. */
export const CLIENT_SETUPS = {
  codex,
  opencode,
  "claude-code": (url) => ({
    // It gives up on a stream that has had only pings for about five minutes.
    ...variables(200, ["ANTHROPIC_BASE_URL", url, "ANTHROPIC_AUTH_TOKEN"]),
    steps: [
      'Its WebSearch tool is run by the provider, unjudged. To allow that, add to the profile:\nhosted_tools: ["web_search_*"]',
    ],
  }),
  openai,
  agents: (url) => {
    const setup = openai(url);
    // Traces would go straight to OpenAI, with the gateway's key.
    return { ...setup, settings: `${setup.settings}\nexport OPENAI_AGENTS_DISABLE_TRACING=1` };
  },
  anthropic: (url) => variables(SDK_WAIT, ["ANTHROPIC_BASE_URL", url, "ANTHROPIC_API_KEY"]),
  "ai-sdk": (url) => both(url, `${url}/v1`),
  langchain: (url) => both(url, url),
} satisfies Record<string, (url: string) => ClientSetup>;

export type ClientName = keyof typeof CLIENT_SETUPS;
