// The settings of the bundles: where they are, and how they are verified.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, MapOf } from "../json/shape.ts";

export const RuleSettings = Closed(
  {
    bundle: Type.Optional(Type.String({ description: "Path or URL of a `.tar.gz`. Default: the shipped bundle." })),
    shadow_bundle: Type.Optional(
      Type.String({ description: "Path or URL of a bundle that judges beside the active one and affects no reply." }),
    ),
    verification_key: Type.Optional(
      Type.String({ description: "A public key as PEM, or the path of one. Bundles must then be signed with it." }),
    ),
    verification_scope: Type.Optional(
      Type.String({ description: "The scope that a bundle must be signed with. Default: it must have none." }),
    ),
    poll_seconds: Type.Number({
      minimum: 0,
      maximum: 86_400,
      default: 5,
      description: "How often to look for a changed bundle. 0 turns that off.",
    }),
    headers: MapOf(Type.String(), {
      default: {},
      description:
        "Sent with each request for a bundle's URL. If `bundle` or `shadow_bundle` is a URL, only to their origins.",
    }),
  },
  { default: {} },
);
export type RuleSettings = Static<typeof RuleSettings>;
