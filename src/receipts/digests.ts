// The digests that tie a signed entry to the texts beside it.

import { canonicalJson, digestOf } from "../json/canonical.ts";

export interface CallText {
  name: string;
  /** The exact text. */
  arguments: string;
}

export function callDigest(call: CallText): string {
  return digestOf(canonicalJson({ arguments: call.arguments, name: call.name }));
}

/** Salted, so that once the input is erased the digest cannot confirm a guess at it. */
export function inputDigest(salt: string, input: string): string {
  return digestOf(salt + input);
}
