// What the tool inventory shows.

import { type Static, Type } from "@sinclair/typebox";
import { AnyObject, Closed, Name, Nullable, Timestamp } from "../../base/json/shape.ts";

/** The kind of a tool that the provider runs itself. It is named by its type. */
export const HOSTED = "hosted";

export const SeenDefinition = Closed({
  name: Type.String(),
  kind: Type.String({
    description: "The protocol's word for it, such as `function`. `hosted` if the provider runs it.",
  }),
  description: Type.Optional(Type.String()),
  parameters: Type.Optional(AnyObject({ description: "A JSON Schema." })),
  mcp_server: Type.Optional(Type.String()),
  annotations: Type.Optional(AnyObject({ description: "MCP's hints." })),
});
export type SeenDefinition = Static<typeof SeenDefinition>;

const volume = { calls: Type.Integer(), ACT: Type.Integer(), ASK: Type.Integer(), BLOCK: Type.Integer() };

export const SeenTool = Closed({
  name: Type.String({ description: "As the `tool` of its receipts." }),
  definition: Nullable(SeenDefinition, { description: "The latest. Only a profile that observes records it." }),
  profiles: Type.Array(Type.String(), { description: "Those under which it was observed." }),
  ...volume,
  last_called_at: Nullable(Timestamp()),
  callers: Type.Array(Closed({ principal: Type.String(), ...volume }), {
    description: "The busiest first, up to 100.",
  }),
});
export type SeenTool = Static<typeof SeenTool>;

export const ProfileQuery = Closed({ profile: Type.Optional(Name()) });

export const ToolQuery = Closed({
  profile: Type.Optional(Name({ description: "Only its tools, and the calls of principals that have had its keys." })),
  since: Type.Optional(Timestamp({ description: "Calls are counted from then on. Default: 30 days ago." })),
  limit: Type.Integer({ minimum: 1, maximum: 200, default: 50 }),
  cursor: Type.Optional(
    Type.String({ maxLength: 1200, pattern: "^[^\\u0000]*$", description: "The `next_cursor` of the page before." }),
  ),
});
export type ToolQuery = Static<typeof ToolQuery>;

export const UnjudgedRequests = Closed({
  items: Type.Array(
    Closed({
      profile: Type.String(),
      code: Type.String({ description: "The error that `enforce` would have answered with." }),
      count: Type.Integer(),
      message: Type.String({ description: "The latest." }),
      seen_at: Timestamp(),
    }),
  ),
});
export type UnjudgedRequests = Static<typeof UnjudgedRequests>;
