// Turns a private key file into the options with which `opa build` signs.

import { createPrivateKey, type KeyObject } from "node:crypto";
import { resolve } from "node:path";
import { readText } from "../config/file.ts";
import { CountersignError } from "../errors.ts";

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

export function signingArguments(path: string): string[] {
  const key = readKey(path);
  const algorithm = ALGORITHMS[key?.asymmetricKeyDetails?.namedCurve ?? key?.asymmetricKeyType ?? ""];
  if (!algorithm) {
    const message = `${path} is not an unencrypted RSA, ECDSA or Ed25519 private key in PEM form`;
    throw new CountersignError("invalid_setting", message);
  }
  return ["--signing-key", resolve(path), "--signing-alg", algorithm];
}
