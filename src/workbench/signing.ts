// Turns a private key file into the options with which `opa build` signs.

import { createPrivateKey, type KeyObject } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CountersignError } from "../base/errors.ts";
import { readText } from "../base/settings/file.ts";

const ALGORITHMS: Record<string, string> = {
  rsa: "RS256",
  ed25519: "EdDSA",
  prime256v1: "ES256",
  secp384r1: "ES384",
  secp521r1: "ES512",
};

function readKey(path: string): KeyObject | undefined {
  const pem = readText(path);
  try {
    return createPrivateKey(pem);
  } catch {
    return undefined;
  }
}

/** Leaves a clean copy of the key in `folder`, since OPA cannot read one that starts with a byte order mark. */
export async function signingArguments(path: string, scope: string | undefined, folder: string): Promise<string[]> {
  const key = readKey(path);
  const algorithm = ALGORITHMS[key?.asymmetricKeyDetails?.namedCurve ?? key?.asymmetricKeyType ?? ""];
  if (!key || !algorithm) {
    const message = `${path} is not an unencrypted RSA, ECDSA or Ed25519 private key in PEM form`;
    throw new CountersignError("invalid_setting", message);
  }
  const copy = join(folder, ".signing-key.pem");
  await writeFile(copy, key.export({ type: "pkcs8", format: "pem" }), { mode: 0o600 });
  const claims = join(folder, ".claims.json");
  await writeFile(claims, JSON.stringify({ scope }));
  return ["--signing-key", copy, "--signing-alg", algorithm, "--claims-file", claims];
}
