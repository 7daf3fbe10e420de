// The digests that tie a signed entry to the texts beside it.

import type { CallText } from "../base/calls.ts";
import { canonicalJson, digestOf } from "../base/json/canonical.ts";

export function callDigest(call: CallText): string {
  return digestOf(canonicalJson({ arguments: call.arguments, name: call.name }));
}

/** The salt is erased with the text, and then the digest cannot confirm a guess at it. */
export function saltedDigest(salt: string, text: string): string {
  return digestOf(salt + text);
}

export const budgetsDigest = (salt: string, usage: object[]): string => saltedDigest(salt, canonicalJson(usage));
