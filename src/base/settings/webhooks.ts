import { type Static, Type } from "@sinclair/typebox";
import { Closed, Name } from "../json/shape.ts";

export const Webhook = Closed({
  url: Type.String({ pattern: "^https?://", expected: "an http or https URL", description: "The receiver." }),
  secret: Type.String({
    pattern: "^whsec_[A-Za-z0-9+/]+=*$",
    expected: "whsec_ and base64, as from: echo whsec_$(openssl rand -base64 32)",
    description: "The Standard Webhooks signing secret.",
  }),
  tenant: Name({ default: "default", description: "The tenant whose events it gets." }),
});
export type Webhook = Static<typeof Webhook>;
