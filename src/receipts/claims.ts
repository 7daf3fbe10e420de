// What the entries of the ledger sign.

import { type Static, type TObject, type TProperties, Type } from "@sinclair/typebox";
import { Closed, Nullable, OneOf } from "../base/json/shape.ts";
import { Verdict } from "../base/verdict.ts";
import type { EntryKind } from "./chain.ts";

const text = Type.String();
const texts = Type.Array(text);

const Link = Closed({
  v: Type.Optional(Type.Integer({ minimum: 2, description: "The entry's format. Absent in format 1." })),
  jti: Type.String({ description: "The entry's id." }),
  tenant: text,
  iat: Type.Integer(),
  chain: Type.String({ description: "Each process keeps its own chains for each tenant." }),
  seq: Type.Integer({ minimum: 1 }),
  prev: Nullable(text, { description: "The digest of the JWS before this one in the chain." }),
});
export type EntryClaims = Static<typeof Link> & { kind: EntryKind };

const CallClaims = Closed({
  salted_call_digest: Type.Optional(
    Type.String({ description: "Of the entry's salt, followed by the call's `call_digest`. From format 2." }),
  ),
  call_digest: Type.Optional(Type.String({ description: "In format 1 only." })),
});
export type CallClaims = Static<typeof CallClaims>;

/** The signed part of a judgement, in a receipt and in a release. */
const JudgementClaims = Closed({
  verdict: Verdict,
  doubts: texts,
  ...CallClaims.properties,
  input_digest: Nullable(text, { description: "Salted. Null when the arguments did not parse, so that no rule ran." }),
  bundle_digest: text,
  budgets_digest: Type.Optional(
    Type.String({ description: "Salted, of the usage that was seen. Only with a charge." }),
  ),
});
export type JudgementClaims = Static<typeof JudgementClaims>;

const entry = (kind: EntryKind, description: string, claims: TProperties): TObject =>
  Closed({ kind: Type.Literal(kind), ...Link.properties, ...claims }, { description });

const reuseOf = Type.Optional(Type.String({ description: "The hold whose standing approval covers the call." }));

export const ReceiptClaims = entry("receipt", "The payload of a receipt's `jws`.", {
  ...JudgementClaims.properties,
  principal: text,
  withheld: Type.Boolean(),
  observed: Type.Optional(
    Type.Literal(true, { description: "Its profile only observed, so the verdict had no effect." }),
  ),
  edit_of: Type.Optional(Type.String({ description: "The hold whose call an approver edited into this one." })),
  reuse_of: reuseOf,
});

export const VoteClaims = entry("vote", "A vote on a hold, and the status that it left.", {
  hold_id: text,
  ...CallClaims.properties,
  decision: Type.String({ description: "`approve`, `deny` or `edit`." }),
  reuse: Type.Optional(Type.Literal(true)),
  superseded_by: Type.Optional(Type.String({ description: "With `edit`: the edited call's receipt and hold." })),
  principal: text,
  key_id: text,
  via: Type.Optional(Type.String({ description: "How the voter was known: `key`, `oidc` or `slack`." })),
  status: text,
});

export const ReleaseClaims = entry("release", "A held call, judged again when it was redeemed.", {
  ...JudgementClaims.properties,
  hold_id: text,
  status: text,
  approvers: texts,
  reuse_of: reuseOf,
});

export const RevocationClaims = entry("revocation", "A standing approval was revoked.", {
  standing_id: Type.String({ description: "The hold that was approved." }),
  principal: text,
  key_id: text,
});

export const ResultClaims = entry("result", "What became of a call that the gateway forwarded to an MCP server.", {
  receipt_id: text,
  principal: text,
  status: OneOf(["returned", "failed", "unknown"]),
  result_digest: Nullable(text, { description: "Salted, of the result's words. Null when there were none." }),
});

export const PinClaims = entry("pin", "An MCP server's tools were pinned.", {
  server: text,
  tools_digest: Type.String({ description: "Of the pinned tools' digests, sorted and joined by commas." }),
  by: Nullable(text, { description: "The admin's principal. Null for a server's first list." }),
});

export const KeyClaims = entry("key", "A key or session was made, revoked or signed out.", {
  change: text,
  key_id: text,
  principal: text,
  roles: texts,
  groups: texts,
  profile: Nullable(text),
  by: Nullable(text, { description: "The admin's principal. Null at start-up, and at signing in or out." }),
  expires_at: Type.Optional(text),
  issuer: Type.Optional(Type.String({ description: "For a session: the OpenID provider." })),
});

export const FreezeClaims = entry("freeze", "A freeze was made or lifted.", {
  change: OneOf(["frozen", "lifted"]),
  freeze_id: text,
  scope: OneOf(["principal", "profile", "tool"]),
  name: text,
  by: Type.String({ description: "The admin's principal." }),
  key_id: text,
});

export const BundleClaims = entry("bundle", "A bundle came into use.", { bundle_digest: text });

const ProfileChange = Closed({
  profile: text,
  change: OneOf(["added", "changed", "removed"]),
  mode: Nullable(text),
  profile_digest: Nullable(text, { description: "Of the `settings` in the entry's details." }),
  bundle_digest: Nullable(text, { description: "Of the profile's own bundle." }),
});
export type ProfileChange = Static<typeof ProfileChange>;

export const ProfileClaims = entry("profile", "A profile, or its own bundle, changed.", ProfileChange.properties);

export const LedgerClaims = Type.Union(
  [
    ReceiptClaims,
    VoteClaims,
    ReleaseClaims,
    RevocationClaims,
    ResultClaims,
    KeyClaims,
    BundleClaims,
    ProfileClaims,
    PinClaims,
    FreezeClaims,
  ],
  {
    description: "The payload of a JWS of `typ` `countersign-entry+jwt`.",
  },
);
