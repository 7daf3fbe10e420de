// The digests that tie a signed entry to the texts beside it.

import { canonicalJson, digestOf } from "../base/json/canonical.ts";

export interface CallText {
  name: string;
  /** The exact text. */
  arguments: string;
}

export function callDigest(call: CallText): string {
  return digestOf(canonicalJson({ arguments: call.arguments, name: call.name }));
}

/** The salt is erased with the text, and then the digest cannot confirm a guess at it. */
export function saltedDigest(salt: string, text: string): string {
  return digestOf(salt + text);
}
