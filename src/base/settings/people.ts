// The settings of single sign-on and Slack.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, MapOf, Name } from "../json/shape.ts";

const SECURE_URL = {
  pattern: "^(https://[^\\s/?#@]+|http://(localhost|127(\\.\\d+){3}|\\[::1\\])(:\\d+)?)(/[^\\s?#]*)?$",
  expected: "an https URL, or http on loopback",
};

const tenant = Name({ default: "default", description: "The one tenant that it serves." });
const groupsWith = (role: string) =>
  Type.Array(Name(), { default: [], description: `Groups that get the role ${role}.` });

export const OidcSettings = Closed(
  {
    issuer: Type.String({ ...SECURE_URL, description: "The OpenID provider, exactly as it names itself." }),
    client_id: Type.String({ minLength: 1, description: "The gateway's id at the provider." }),
    client_secret: Type.Optional(Type.String({ minLength: 1, description: "Leave it out for a public client." })),
    scopes: Type.Optional(
      Type.Array(Name(), {
        description:
          "Asked for beside `openid` and `email`. Default: `profile` and `groups`, if the provider lists them.",
      }),
    ),
    groups_claim: Name({ default: "groups", description: "The claim that lists a person's groups." }),
    verified_claim: Name({ default: "email_verified", description: "The claim that must be true of the address." }),
    roles: Closed({ approver: groupsWith("approver"), auditor: groupsWith("auditor"), admin: groupsWith("admin") }),
    session_hours: Type.Number({
      exclusiveMinimum: 0,
      maximum: 8,
      default: 8,
      description: "How long a session lasts.",
    }),
    tenant,
  },
  { description: "Single sign-on, for the console and `countersign login`." },
);
export type OidcSettings = Static<typeof OidcSettings>;

const Channel = Type.String({
  pattern: "^[CG][A-Z0-9]+$",
  expected: "a channel's id, such as C0123456789, not its name",
});

export const SlackSettings = Closed(
  {
    bot_token: Type.String({
      pattern: "^xoxb-[!-~]+$",
      expected: "the app's Bot User OAuth Token, which starts with xoxb-",
      description: "The app's bot token.",
    }),
    signing_secret: Type.String({ minLength: 16, description: "The app's signing secret." }),
    workspace: Type.String({
      pattern: "^T[A-Z0-9]+$",
      expected: "a workspace's id, such as T0123456789",
      description: "The id of the workspace whose full members may vote.",
    }),
    channels: MapOf(Channel, {
      minProperties: 1,
      description: "A channel's id for each group. `*` takes the terms that name no group, or one that is not listed.",
    }),
    max_age_hours: Type.Number({
      exclusiveMinimum: 0,
      maximum: 720,
      default: 24,
      description: "For how long after signing in a person may vote in Slack.",
    }),
    api_url: Type.String({ ...SECURE_URL, default: "https://slack.com/api/", description: "Slack's Web API." }),
    tenant,
  },
  { description: "Posts pending holds to Slack, and takes votes there." },
);
export type SlackSettings = Static<typeof SlackSettings>;
