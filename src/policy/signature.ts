// Verifies OPA's `.signatures.json`: one JWS that lists the hash of every other file in the bundle.

import { createPublicKey, hash, type KeyObject } from "node:crypto";
import { Type } from "@sinclair/typebox";
import { readText } from "../config/file.ts";
import { CountersignError } from "../errors.ts";
import { shapeReader } from "../json/shape.ts";
import { ExactNumber } from "../json/value.ts";
import { invalidBundle, pathInBundle, unpack } from "./archive.ts";
import { readValue, sortedEntries, type Value } from "./builtins/value.ts";

const SIGNATURES = ".signatures.json";
const HASHES: Record<string, string> = { "SHA-256": "sha256", "SHA-384": "sha384", "SHA-512": "sha512" };

const claims = shapeReader(
  Type.Object({
    files: Type.Array(Type.Object({ name: Type.String(), hash: Type.String(), algorithm: Type.String() })),
  }),
);

/** `setting` is PEM, or the path of a PEM file. */
export function readVerificationKey(setting: string): KeyObject {
  const pem = setting.includes("-----BEGIN") ? setting : readText(setting);
  try {
    return createPublicKey(pem);
  } catch {
    throw new CountersignError("invalid_setting", "rules.verification_key is not a public key in PEM form");
  }
}

/** OPA hashes a JSON file by its value: keys in byte order, no spaces, numbers as written. */
function signedForm(value: Value): string {
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(signedForm).join(",")}]`;
  if (value instanceof Map) {
    const members = sortedEntries(value).map(([key, member]) => `${signedForm(key)}:${signedForm(member)}`);
    return `{${members.join(",")}}`;
  }
  return JSON.stringify(value).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}

function hashOf(path: string, content: Buffer, algorithm: string): string | undefined {
  if (!/(^|\/)(data\.json|\.manifest)$/.test(path)) return hash(algorithm, content);
  try {
    const text = content.toString();
    JSON.parse(text);
    return hash(algorithm, signedForm(readValue(text)));
  } catch {
    return undefined;
  }
}

async function signedFiles(signatures: Buffer, key: KeyObject): Promise<ReturnType<typeof claims.parse>["files"]> {
  const { jwtVerify } = await import("jose/jwt/verify");
  try {
    const { payload } = await jwtVerify(JSON.parse(signatures.toString()).signatures[0], key);
    return claims.parse(payload).files;
  } catch {
    throw invalidBundle("the bundle's signature does not verify with rules.verification_key");
  }
}

/** Throws `invalid_bundle`. */
export async function verifyBundle(archive: Uint8Array, key: KeyObject): Promise<void> {
  const files = new Map(unpack(archive));
  const signatures = files.get(SIGNATURES);
  if (!signatures) {
    throw invalidBundle("the bundle is not signed, and rules.verification_key is set; build it with --signing-key");
  }
  files.delete(SIGNATURES);
  for (const signed of await signedFiles(signatures, key)) {
    const path = pathInBundle(signed.name);
    const content = files.get(path);
    const algorithm = HASHES[signed.algorithm];
    if (!algorithm) throw invalidBundle(`the bundle is signed with ${signed.algorithm} hashes; use SHA-256`);
    if (!content) throw invalidBundle(`the bundle lacks ${path}, which its signature lists`);
    if (hashOf(path, content, algorithm) !== signed.hash) throw invalidBundle(`${path} was changed after signing`);
    files.delete(path);
  }
  const [unsigned] = files.keys();
  if (unsigned !== undefined) throw invalidBundle(`${JSON.stringify(unsigned)} was added to the bundle after signing`);
}
