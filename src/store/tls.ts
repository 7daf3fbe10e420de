// Reads the TLS parameters of a database URL as psql does. The driver's own reading differs, and varies by release.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import pg, { type PoolConfig } from "pg";
import { CountersignError, messageOf } from "../base/errors.ts";

const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
/** Those that psql reads from `~/.postgresql` when no parameter names one. */
const USUAL_FILES = {
  sslrootcert: "root.crt",
  sslcrl: "root.crl",
  sslcert: "postgresql.crt",
  sslkey: "postgresql.key",
};
/** Values of the driver's own `ssl` parameter, with which the driver checks the certificate and the host's name. */
const SSL_FLAGS: Record<string, string> = { true: "verify-full", 1: "verify-full", false: "disable", 0: "disable" };

export interface DatabaseAddress {
  pool: PoolConfig;
  /** Tried when the server refuses `pool.ssl`. */
  otherSsl?: PoolConfig["ssl"];
}

type Parameter = (name: string) => string | undefined;

const refusal = (message: string): CountersignError =>
  new CountersignError("invalid_setting", `DATABASE_URL: ${message}.`);

function fileOf(parameter: Parameter, name: keyof typeof USUAL_FILES): Buffer | undefined {
  const usual = join(homedir(), ".postgresql", USUAL_FILES[name]);
  const path = parameter(name) ?? (existsSync(usual) ? usual : undefined);
  try {
    return path === undefined ? undefined : readFileSync(path);
  } catch (error) {
    throw refusal(`Cannot read ${name}: ${messageOf(error)}`);
  }
}

function modeOf(parameter: Parameter): string {
  const flag = parameter("ssl");
  const root = parameter("sslrootcert");
  const implied = root ? "verify-full" : "prefer";
  const mode = parameter("sslmode") ?? (flag ? (SSL_FLAGS[flag] ?? flag) : implied);
  // The driver's word for what psql calls `require`.
  if (mode === "no-verify") return "require";
  if (!MODES.includes(mode)) throw refusal(`sslmode must be one of ${MODES.join(", ")}`);
  if (root === "system" && mode !== "verify-full") throw refusal("sslrootcert=system needs sslmode=verify-full");
  return mode;
}

function tlsFor(mode: string, host: string, parameter: Parameter): ConnectionOptions {
  const ca = parameter("sslrootcert") === "system" ? undefined : fileOf(parameter, "sslrootcert");
  if (mode === "verify-ca" && !ca) throw refusal("sslmode=verify-ca needs sslrootcert, the authority's certificate");
  return {
    host,
    ca,
    crl: fileOf(parameter, "sslcrl"),
    cert: fileOf(parameter, "sslcert"),
    key: fileOf(parameter, "sslkey"),
    passphrase: parameter("sslpassword"),
    rejectUnauthorized: mode === "verify-full" || (ca !== undefined && mode !== "allow" && mode !== "prefer"),
    ...(mode !== "verify-full" && { checkServerIdentity: () => undefined }),
  };
}

export function databaseAddress(url: string): DatabaseAddress {
  const [, base = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const given = new URLSearchParams(query);
  const parameter: Parameter = (name) => given.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;
  const others = query.split("&").filter((pair) => pair !== "" && !pair.startsWith("ssl"));
  const connectionString = others.length > 0 ? `${base}?${others.join("&")}` : base;
  const { host } = new pg.Client({ connectionString, ssl: true });
  const mode = modeOf(parameter);
  if (mode === "disable" || host.startsWith("/")) return { pool: { connectionString, ssl: false } };
  const ssl = tlsFor(mode, host, parameter);
  if (mode === "allow") return { pool: { connectionString, ssl: false }, otherSsl: ssl };
  const sslnegotiation = parameter("sslnegotiation") as PoolConfig["sslnegotiation"];
  return { pool: { connectionString, ssl, sslnegotiation }, ...(mode === "prefer" && { otherSsl: false }) };
}

export const lacksTls = (error: unknown): boolean => messageOf(error).includes("does not support SSL");

/** Whether the server may take the same connection with TLS turned the other way. */
export function refusesTransport(error: unknown): boolean {
  const { code } = error as { code?: unknown };
  return lacksTls(error) || /^(28000|EPROTO|ERR_SSL_)/.test(String(code)) || messageOf(error) === "SSL required";
}
