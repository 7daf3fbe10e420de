// Verifies OPA's `.signatures.json`: one JWS that lists the hash of every other file in the bundle.

import { createPublicKey, hash, type KeyObject } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import type { JWTPayload } from "jose";
import { CountersignError } from "../base/errors.ts";
import { shapeReader } from "../base/json/shape.ts";
import { ExactNumber } from "../base/json/value.ts";
import { readText } from "../base/settings/file.ts";
import { invalidBundle, pathInBundle, unpack } from "./archive.ts";
import { readValue, sortedEntries, type Value } from "./builtins/value.ts";

const SIGNATURES = ".signatures.json";
/** Those of OPA, less MD5 and SHA-1, in which collisions can be made. */
const HASHES = new Map(["224", "256", "384", "512", "512-224", "512-256"].map((size) => [`SHA-${size}`, `sha${size}`]));

const SignedFile = Type.Object({ name: Type.String(), hash: Type.String(), algorithm: Type.String() });
type SignedFile = Static<typeof SignedFile>;

const claims = shapeReader(Type.Object({ files: Type.Array(SignedFile) }));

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

/** OPA reads the names of fields in any case. */
const field = (object: object, name: string): unknown[] =>
  Object.entries(object).flatMap(([key, value]) => (key.toUpperCase() === name.toUpperCase() ? [value ?? ""] : []));

const showScope = (scope: unknown): string => (scope === "" ? "no scope" : `the scope ${JSON.stringify(scope)}`);

async function readSigned(content: Buffer, key: KeyObject): Promise<{ envelope: object; payload: JWTPayload }> {
  const { jwtVerify } = await import("jose/jwt/verify");
  try {
    const envelope = JSON.parse(content.toString());
    return { envelope, payload: (await jwtVerify(envelope.signatures[0], key)).payload };
  } catch (error) {
    const { claim } = error as { claim?: string };
    if (claim) throw invalidBundle(`the bundle's signature is not valid now, by its ${claim} claim; sign it again`);
    throw invalidBundle("the bundle's signature does not verify with rules.verification_key");
  }
}

async function signedFiles(content: Buffer, key: KeyObject, scope: string): Promise<SignedFile[]> {
  const { envelope, payload } = await readSigned(content, key);
  if (field(envelope, "signatures").flat().length > 1) {
    throw invalidBundle("the bundle has several signatures; OPA's format allows one");
  }
  if (field(envelope, "plugin").some((plugin) => plugin !== "" && plugin !== "_default")) {
    throw invalidBundle("the bundle's signature needs a plugin of OPA's; sign it with --signing-key alone");
  }
  const signedScope = field(payload, "scope").at(-1) ?? "";
  if (signedScope !== scope) {
    throw invalidBundle(
      `the bundle is signed with ${showScope(signedScope)}, and rules.verification_scope asks for ${showScope(scope)}`,
    );
  }
  const checked = claims.check(payload);
  if (!checked.ok) throw invalidBundle("the bundle's signature does not list its files and their hashes");
  return checked.value.files;
}

/** Throws `invalid_bundle`. */
export async function verifyBundle(archive: Uint8Array, key: KeyObject, scope = ""): Promise<void> {
  const files = new Map(unpack(archive));
  const signatures = files.get(SIGNATURES);
  if (!signatures) {
    throw invalidBundle("the bundle is not signed, and rules.verification_key is set; build it with --signing-key");
  }
  files.delete(SIGNATURES);
  for (const signed of await signedFiles(signatures, key, scope)) {
    const path = pathInBundle(signed.name);
    const content = files.get(path);
    const algorithm = HASHES.get(signed.algorithm);
    if (!algorithm) throw invalidBundle(`the bundle is signed with ${signed.algorithm} hashes; use SHA-256`);
    if (!content) throw invalidBundle(`the bundle lacks ${path}, which its signature lists`);
    if (hashOf(path, content, algorithm) !== signed.hash.toLowerCase())
      throw invalidBundle(`${path} was changed after signing`);
    files.delete(path);
  }
  const [unsigned] = files.keys();
  if (unsigned !== undefined) throw invalidBundle(`${JSON.stringify(unsigned)} was added to the bundle after signing`);
}
