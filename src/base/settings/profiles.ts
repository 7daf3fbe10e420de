// Profiles: the operator's settings that govern every request of a key.

import { type Static, Type } from "@sinclair/typebox";
import { AnyObject, Closed, MapOf, Name, OneOf } from "../json/shape.ts";

export const Effect = OneOf(["read", "write", "destroy"], {
  description: "What the tool does. It turns on the guard.",
});

export const ProfileBinding = Closed({
  policy_key: Type.Optional(
    Name({
      description: "The policy that the tool belongs to. It needs no policy record. Default: the profile's name.",
    }),
  ),
  action_key: Type.Optional(Name({ description: "Default: the tool's name." })),
  context: Type.Optional(AnyObject({ description: "The context under which outcomes are counted." })),
  target_argument: Type.Optional(Name({ description: "The argument that names what the call acts on." })),
  fixed_arguments: Type.Optional(
    AnyObject({ description: "These must match. Other arguments are left to the rules." }),
  ),
  parameters: Type.Optional(AnyObject({ description: "A JSON Schema, checked as well as the caller's." })),
  verdict: Type.Optional(OneOf(["act", "ask", "block"], { description: "A verdict with no Rego to write." })),
  effect: Type.Optional(Effect),
  targets: Type.Optional(
    Type.Array(Name(), { description: "The arguments that say where a call goes. Their values must be vouched for." }),
  ),
  trusted: Type.Optional(Type.Boolean({ description: "No outsider writes its results, so they vouch for values." })),
});
export type ProfileBinding = Static<typeof ProfileBinding>;

const texts = (description: string) =>
  Type.Optional(Type.Array(Type.String({ pattern: "\\S", expected: "text that is not blank" }), { description }));

export const Markers = Closed(
  {
    summary: texts("Text that opens a summary of earlier messages."),
    tool_output: texts("Text that opens tool output in a user or system message."),
    cleared_result: texts("The whole text that is left in place of a tool's result."),
  },
  { description: "How the client marks what it puts into a conversation, besides the markers that are built in." },
);
export type Markers = Static<typeof Markers>;

export const Known = Closed(
  {
    domains: Type.Optional(
      Type.Array(
        Type.String({
          pattern: "^(\\*\\.)?[\\w-]+(\\.[\\w-]+)*\\.?$",
          expected: "a host such as example.com or *.example.com",
        }),
        { description: "Hosts whose pages and e-mail addresses are all known." },
      ),
    ),
    values: Type.Optional(
      Type.Array(
        Type.Union([Type.String({ minLength: 1 }), Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER })], {
          expected: "text or a whole number",
        }),
        { description: "Accounts, names, addresses and links." },
      ),
    ),
  },
  { description: "What the operator vouches for." },
);
export type Known = Static<typeof Known>;

export const UserMessages = OneOf(["trusted", "untrusted"], {
  description: "Whether user messages count as the user's words, for the guard and for rules. Default: `trusted`.",
});

/** In seconds. Clients give up on a request that is silent for five minutes, and only a stream has keep-alives. */
export const LONGEST_WAIT = { streamed: 3600, unstreamed: 200 } as const;

export const Profile = Closed({
  mode: OneOf(["enforce", "hold", "annotate", "observe"], {
    default: "enforce",
    description: "Which calls reach the caller. `observe` records verdicts and stops nothing.",
  }),
  bundle: Type.Optional(
    Type.String({
      minLength: 1,
      description: "Path or URL of the bundle that judges its calls, in place of `rules.bundle`.",
    }),
  ),
  wait_seconds: Type.Number({
    minimum: 0,
    maximum: LONGEST_WAIT.streamed,
    default: 0,
    description:
      "How long a request stays open for its holds to be decided. One that is not streamed waits at most 200 s.",
  }),
  refusal_retries: Type.Integer({
    minimum: 0,
    maximum: 3,
    default: 0,
    description: "How often in one request the model is told that its calls were blocked or denied, and asked again.",
  }),
  collection_id: Type.Optional(Name({ description: "Where its policy records are. Default: the default collection." })),
  bindings: MapOf(ProfileBinding, {
    default: {},
    description: "By tool name, or by a glob such as `read_*`. The most specific wins.",
  }),
  hosted_tools: texts("Types of tool, or globs of them, that the provider may run itself. Their calls are not judged."),
  mcp_servers: texts("The MCP servers that its keys may use."),
  markers: Type.Optional(Markers),
  known: Type.Optional(Known),
  user_messages: Type.Optional(UserMessages),
});
export type Profile = Static<typeof Profile>;

export const usesGuard = ({ bindings }: Pick<Profile, "bindings">): boolean =>
  Object.values(bindings).some(({ effect }) => effect !== undefined);
