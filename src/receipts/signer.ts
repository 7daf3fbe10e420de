// The gateway's Ed25519 key, and compact JWS made with it.

import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject, randomUUID, sign } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { calculateJwkThumbprint, type JWK } from "jose";
import { CountersignError } from "../base/errors.ts";

export const keyFile = (dataDir: string): string => join(dataDir, "signing-key.pem");

const encode = (value: object): string => Buffer.from(JSON.stringify(value)).toString("base64url");

/** It has no type declarations. */
interface Sodium {
  crypto_sign_detached(signature: Buffer, message: Buffer, secretKey: Buffer): void;
}

/** Undefined where its build does not load, as before glibc 2.33. */
function loadSodium(): Sodium | undefined {
  try {
    return createRequire(import.meta.url)("sodium-native");
  } catch {
    return undefined;
  }
}

export class Signer {
  readonly publicJwk: JWK & { kid: string };
  readonly #sodium = loadSodium();
  readonly #key: KeyObject;
  /** The seed, and then the public key. */
  readonly #secret = Buffer.alloc(64);
  readonly #signature = Buffer.alloc(64);
  readonly #headers = new Map<string, string>();

  private constructor(key: KeyObject, publicJwk: JWK & { kid: string }) {
    const { d = "", x = "" } = key.export({ format: "jwk" });
    this.#secret.write(x, this.#secret.write(d, "base64url"), "base64url");
    this.#key = key;
    this.publicJwk = publicJwk;
  }

  get usesSodium(): boolean {
    return this.#sodium !== undefined;
  }

  /** The key that the settings give, or else the one in the data folder, which is made at first start. */
  static async open(settings: { signing_key?: string; data_dir: string }): Promise<Signer> {
    const file = keyFile(settings.data_dir);
    const key = settings.signing_key
      ? parseKey(settings.signing_key, "COUNTERSIGN_SIGNING_KEY")
      : parseKey(await storedKey(file), file);
    const jwk = createPublicKey(key).export({ format: "jwk" }) as JWK;
    return new Signer(key, { ...jwk, kid: await calculateJwkThumbprint(jwk), alg: "EdDSA", use: "sig" });
  }

  /** With libsodium, which under load takes half the time of `node:crypto`, and a fraction of jose's. */
  sign(typ: string, payload: object): string {
    let header = this.#headers.get(typ);
    if (header === undefined) {
      header = encode({ alg: "EdDSA", kid: this.publicJwk.kid, typ });
      this.#headers.set(typ, header);
    }
    const signed = `${header}.${encode(payload)}`;
    const bytes = Buffer.from(signed, "latin1");
    if (!this.#sodium) return `${signed}.${sign(null, bytes, this.#key).toString("base64url")}`;
    this.#sodium.crypto_sign_detached(this.#signature, bytes, this.#secret);
    return `${signed}.${this.#signature.toString("base64url")}`;
  }
}

function parseKey(pem: string, source: string): KeyObject {
  const refusal = new CountersignError(
    "invalid_setting",
    `${source} is not an Ed25519 private key in PKCS#8 PEM. Make one with: openssl genpkey -algorithm ed25519`,
  );
  let key: KeyObject;
  try {
    key = createPrivateKey(pem);
  } catch {
    throw refusal;
  }
  if (key.asymmetricKeyType !== "ed25519") throw refusal;
  return key;
}

async function storedKey(file: string): Promise<string> {
  if (!existsSync(file)) {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const draft = `${file}.${randomUUID()}`;
    const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
    await writeFile(draft, pem, { mode: 0o600, flush: true });
    // A link appears whole or not at all, and of two processes that start together only one makes it.
    await link(draft, file).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "EEXIST") throw error;
    });
    await rm(draft);
  }
  return readFile(file, "utf8");
}
