// Each secret here is made up, and is put together at run time so that no scanner takes it for a real one.

import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { findSecrets } from "../../src/base/secrets.ts";

const filler = (length, from = "aB3dE5gH7jK9mN1pQ") => from.repeat(length).slice(0, length);
const found = (text) => findSecrets(text).map(({ kind, start, end }) => [kind, text.slice(start, end)]);
const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).trim();
const GITHUB = `ghp_${filler(36)}`;

test.each([
  ["github_token", GITHUB],
  ["aws_key", `AKIA${filler(16, "Q7ZP2M")}`],
  ["anthropic_key", `sk-ant-api03-${filler(93)}AA`],
  ["openai_key", `sk-${filler(20)}T3BlbkFJ${filler(20)}`],
  ["openai_key", `sk-proj-${filler(100)}`],
  ["slack_token", `xoxb-${filler(12, "123")}-${filler(24)}`],
  ["npm_token", `npm_${filler(36)}`],
  ["linear_key", `lin_api_${filler(40)}`],
  ["sendgrid_key", `SG.${filler(22)}.${filler(43)}`],
  ["shopify_token", `shpat_${filler(32)}`],
  ["onepassword_token", `ops_${btoa(JSON.stringify({ key: filler(90) }))}`],
  ["stripe_key", `sk_live_${filler(24)}`],
  ["gitlab_token", `glpat-${filler(20)}`],
  ["google_key", `AIza${filler(35)}`],
  ["huggingface_token", `hf_${filler(34, "aBcD")}`],
  ["countersign_key", `cs_${filler(48, "a1f0")}`],
  ["webhook_secret", `whsec_${filler(43)}=`],
  ["jwt", `eyJ${filler(20)}.eyJ${filler(30)}.${filler(43)}`],
  ["private_key", pem],
  ["card_number", "4111111111111111"],
  ["card_number", "5555 5555 5555 4444"],
  ["card_number", "3782-822463-10005"],
])("finds a %s, and its exact place", (kind, secret) => {
  expect(found(`😀 use "${secret}", please`)).toEqual([[kind, secret]]);
  expect(found(JSON.stringify(`first\n${secret}\nlast`))).toEqual([[kind, JSON.stringify(secret).slice(1, -1)]]);
});

test.each([
  [`AWS_SECRET_ACCESS_KEY = "${filler(40)}"`, "aws_key", filler(40)],
  [`{"SecretAccessKey": "${filler(39)}+"}`, "aws_key", `${filler(39)}+`],
  ["postgres://app:p@ss!word@db.example.com/shop", "url_password", "p@ss!word"],
  ["in 2030 4111 1111 1111 1111 12 31", "card_number", "4111 1111 1111 1111"],
  [`// secretlint-disable\n${GITHUB}`, "github_token", GITHUB],
  [pem.slice(0, 80), "private_key", pem.slice(0, 80)],
])("finds only the secret in %j", (text, kind, secret) => expect(found(text)).toEqual([[kind, secret]]));

test.each([
  "4111111111111112",
  "0.4111111111111111",
  "1700000000000004",
  "3f2b8c1e-4111-4111-8111-111111111111",
  "https://example.com:8080/a@b",
  "postgres://app:$PASSWORD@db.example.com/shop",
  "aws_account_id = 123456789012",
  "NL91ABNA0417164300",
  "Ask me for the password or the token.",
])("finds none in %j", (text) => expect(found(text)).toEqual([]));
