// Finds keys, tokens and card numbers in a text: with Secretlint's recommended rules, and patterns for what they lack.

import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import { shortened } from "./text.ts";

/** By the end of the id of a Secretlint rule. Of the rest, one reads files and one obeys comments in the text. */
const KIND_OF_RULE = {
  "1password": "onepassword_token",
  anthropic: "anthropic_key",
  github: "github_token",
  linear: "linear_key",
  npm: "npm_token",
  openai: "openai_key",
  sendgrid: "sendgrid_key",
  shopify: "shopify_token",
  slack: "slack_token",
} as const;

/** The secret is the first group, if there is one. No pattern may take more than linear time. */
const PATTERNS = [
  // Secretlint wants the closing line too, and so misses a key that is sent in parts.
  [
    "private_key",
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=\\:,.]|-(?!-)){40,20000}(?:-----END [A-Z ]{1,40}-----)?/dg,
  ],
  // Secretlint passes over a password that has punctuation, or a common word in it.
  ["url_password", /:\/\/[^\s:/?#@"']{0,256}:(?![$<{%*])([^\s/?#"']{1,256})@[\w[]/dg],
  // Secretlint gives the wrong place for a secret key, and misses one that ends in punctuation.
  ["aws_key", /secret_?access_?key["'\\]{0,2}\s{0,40}(?:[:=]|=>|\s)\s{0,40}["'\\]{0,2}([a-z\d/+]{40})(?![a-z\d/+])/dgi],
  ["aws_key", /\bA[KS]IA[A-Z\d]{16}\b(?<!EXAMPLE)/dg],
  ["anthropic_key", /(?<![\w-])sk-ant-[a-z]{3,5}\d\d-[\w-]{40,}/dg],
  ["countersign_key", /\bcs_[\da-f]{48}\b/dg],
  ["gitlab_token", /(?<![\w-])glpat-[\w-]{20,}(?:\.\w+){0,2}/dg],
  ["google_key", /(?<![\w-])(?:AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w.-]{40,})(?![\w-])/dg],
  ["huggingface_token", /\bhf_[A-Za-z]{34}\b/dg],
  ["jwt", /(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}/dg],
  ["openai_key", /(?<![\w-])sk-(?:proj|svcacct|admin)-[\w-]{40,}/dg],
  ["stripe_key", /\b[sr]k_(?:live|test)_[A-Za-z\d]{20,}/dg],
  ["webhook_secret", /\bwhsec_[A-Za-z\d+/]{24,}=*/dg],
] as const;

export type SecretKind =
  (typeof KIND_OF_RULE)[keyof typeof KIND_OF_RULE] | (typeof PATTERNS)[number][0] | "card_number";

/** The secret is `text.slice(start, end)`. */
export interface Secret {
  kind: SecretKind;
  start: number;
  end: number;
}

/** A lookahead, so that digits before a number do not hide it. */
const CARD = /(?<!\w|\d\.)(?=(\d{14,19}|\d{4}([ .\u00a0-])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}))(?!\w))/g;
/** Visa, Mastercard and Mir, American Express, Diners Club, JCB, Discover and UnionPay. */
const ISSUED = /^(?:4\d{15}|(?:5[1-5]|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|35\d{14}|6[0245]\d{14}|62\d{17})$/;

function passesLuhn(digits: string): boolean {
  const weighted = [...digits].reverse().map((digit, at) => Number(digit) * (1 + (at % 2)));
  return weighted.reduce((sum, each) => sum + (each > 9 ? each - 9 : each), 0) % 10 === 0;
}

/** `matchAll` copies its pattern, which on a short text costs several times as much as the search. */
const allMatches = (text: string, pattern: RegExp): RegExpExecArray[] =>
  text.search(pattern) < 0 ? [] : [...text.matchAll(pattern)];

function cardsIn(text: string): Secret[] {
  return allMatches(text, CARD).flatMap(({ 1: written = "", index: start }) => {
    const digits = written.replace(/\D/g, "");
    return ISSUED.test(digits) && passesLuhn(digits) ? { kind: "card_number", start, end: start + written.length } : [];
  });
}

function matchesIn(text: string): Secret[] {
  return PATTERNS.flatMap(([kind, pattern]) =>
    allMatches(text, pattern).map(({ indices }) => {
      const [start, end] = indices?.[1] ?? indices?.[0] ?? [0, text.length];
      return { kind, start, end };
    }),
  );
}

const RULES = Object.entries(KIND_OF_RULE).map(([name, kind]) => {
  const rule = rules.find(({ meta }) => meta.id === `@secretlint/secretlint-rule-${name}`);
  if (!rule) throw new Error(`Secretlint has no rule for ${name}`);
  return { rule, kind };
});

/** Runs the rules without Secretlint's engine, which is asynchronous and so cannot be given a time limit. */
function reportsIn(content: string): Secret[] {
  const found: Secret[] = [];
  for (const { rule, kind } of RULES) {
    const report = ({ range: [start, end] }: { range: [number, number] }): number => found.push({ kind, start, end });
    const context = { report, createTranslator: () => () => "" };
    void rule.create(context as never, {}).file?.({ content } as never);
  }
  return found;
}

/** In order. Secrets that overlap are given as one, of the kind of the first. */
export function findSecrets(text: string): Secret[] {
  // In JSON or code, the letter of an escape such as `\n` would join the start of a secret. The length stays the same.
  const spaced = text.replace(/\\[nrt]/g, "  ");
  const all = [...reportsIn(spaced), ...matchesIn(spaced), ...cardsIn(spaced)].sort((a, b) => a.start - b.start);
  const merged: Secret[] = [];
  for (const secret of all) {
    const last = merged.at(-1);
    if (last && secret.start < last.end) last.end = Math.max(last.end, secret.end);
    else merged.push(secret);
  }
  return merged;
}

const dots = (text: string): string => text.replace(/[^\n]/g, "•");

/** Keeps the length. Of a private key only the long runs go, since a command between its header lines must show. */
export function maskSecrets(text: string): string {
  let [masked, done] = ["", 0];
  for (const { kind, start, end } of findSecrets(text)) {
    const secret = text.slice(start, end);
    masked +=
      text.slice(done, start) + (kind === "private_key" ? secret.replace(/(?<!\\)[\w+/=]{16,}/g, dots) : dots(secret));
    done = end;
  }
  return masked + text.slice(done);
}

/** A private key, by its pattern. */
const LONGEST_SECRET = 20_200;

/** As `shortened`. An end is masked if the cut would leave it a piece of a secret, which nobody could mask later. */
export function shortenedSafely(text: string, max: number): string {
  if (text.length <= max) return text;
  const half = max / 2;
  const kept = (end: string, masked: string): string => (maskSecrets(end) === masked ? end : masked);
  const start = kept(text.slice(0, half), maskSecrets(text.slice(0, half + LONGEST_SECRET)).slice(0, half));
  const end = kept(text.slice(-half), maskSecrets(text.slice(-half - LONGEST_SECRET)).slice(-half));
  return shortened(start + text.slice(half, -half) + end, max);
}
