// Checks of the files that the settings name.

import { X509Certificate } from "node:crypto";
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf } from "../../../base/errors.ts";
import type { Settings } from "../../../base/settings/settings.ts";
import { tlsOf } from "../../../base/settings/tls.ts";
import { checkTrusted } from "../../../receipts/jwks.ts";
import { keyFile, Signer } from "../../../receipts/signer.ts";
import { loadTryLock } from "../../../store/embedded/lock.ts";
import { storeFolder } from "../../../store/embedded/open.ts";
import { failed, ok, type Result, warning } from "./finding.ts";

const RENEW_DAYS = 14;

/** A failure unless the folder can be written to, or made. */
function unwritable(folder: string): Result | undefined {
  let nearest = resolve(folder);
  while (!existsSync(nearest) && nearest !== dirname(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
    accessSync(nearest, constants.W_OK | constants.X_OK);
    return undefined;
  } catch (error) {
    return failed(error, "Let this user write there, or set another COUNTERSIGN_DATA_DIR.");
  }
}

/** By its files alone: opening it would write to it, and a gateway may hold it. */
export async function checkEmbedded({ data_dir }: Settings): Promise<Result> {
  const folder = storeFolder(data_dir);
  const fault = unwritable(folder);
  if (fault) return fault;
  loadTryLock();
  if (!existsSync(folder)) return ok(`embedded; it will be made in ${folder} at first start`);
  try {
    (await import("../../../store/embedded/pglite.ts")).checkMajor(folder);
  } catch (error) {
    return failed(`Cannot use ${folder}: ${messageOf(error)}`);
  }
  return ok(`embedded, in ${folder}`);
}

export async function checkSigningKey(settings: Settings): Promise<Result> {
  const file = keyFile(settings.data_dir);
  if (!settings.signing_key && !existsSync(file)) {
    return unwritable(settings.data_dir) ?? ok(`one will be made in ${file} at first start`);
  }
  const signer = await Signer.open(settings);
  checkTrusted(signer, settings.distrusted_signing_keys);
  if (!settings.signing_key && process.platform !== "win32" && statSync(file).mode & 0o077) {
    return warning(`Other users have access to ${file}.`, "Run chmod 600 on it.");
  }
  const slower = signer.usesSodium ? "" : "; libsodium does not load here (it needs glibc 2.33 or musl), so Node signs";
  return ok(`${signer.publicJwk.kid}, from ${settings.signing_key ? "the settings" : file}${slower}`);
}

export function checkTls(settings: Settings): Result {
  const tls = tlsOf(settings);
  if (!tls) return ok("off");
  const until = new Date(new X509Certificate(tls.cert).validTo);
  const days = (until.getTime() - Date.now()) / 86_400_000;
  const fix = "Renew tls.cert, and restart the gateway.";
  if (days < 0) return failed(`The certificate expired at ${until.toISOString()}.`, fix);
  if (days < RENEW_DAYS) return warning(`The certificate expires at ${until.toISOString()}.`, fix);
  return ok(`the certificate is valid until ${until.toISOString()}`);
}
