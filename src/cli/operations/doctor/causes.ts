// What to do about a connection that failed, told by the words of its error.

import { messageOf } from "../../../base/errors.ts";
import { proxyFor } from "../../../base/http/proxy.ts";

type Causes = [symptom: RegExp, fix: string][];

const MISNAMED = /altnames|ALTNAME/;
const UNTRUSTED = /self.signed|unable.to.(verify|get).*(cert|signature|issuer)|certificate signature/i;
const EXPIRED = /cert(ificate)?.has.expired/i;

const certificateCauses = (trust: string): Causes => [
  [MISNAMED, "Use a host that the certificate names."],
  [UNTRUSTED, trust],
  [EXPIRED, "Renew the server's certificate."],
];

const NODE_TRUST = certificateCauses("Set NODE_EXTRA_CA_CERTS to the certificate of the authority that signed it.");

const DATABASE: Causes = [
  ...certificateCauses("Set sslrootcert in DATABASE_URL to the certificate of the authority that signed it."),
  [/does not support SSL/, "Turn on TLS in the server, or take sslmode out of DATABASE_URL."],
  [/SSL required|no encryption/, "Set sslmode=require in DATABASE_URL, or allow this host in pg_hba.conf."],
  [/pg_hba/, "Allow this host, user and database in pg_hba.conf."],
  [/statement pooling/, "Set the pooler's pool_mode to transaction or session."],
  [/unsupported startup parameter/, "The pooler refuses it: take it out of DATABASE_URL, or unset PGOPTIONS."],
  [/password|SASL|role .* does not exist/, "Correct the user or password in DATABASE_URL."],
  [/database .* does not exist|no such database/, "Create the database, or correct its name in DATABASE_URL."],
];

const fixAmong = (causes: Causes, error: unknown): string | undefined =>
  causes.find(([symptom]) => symptom.test(messageOf(error)))?.[1];

export const databaseFix = (error: unknown): string =>
  fixAmong(DATABASE, error) ?? "Start PostgreSQL, or correct the host or port in DATABASE_URL.";

export const redisFix = (error: unknown): string =>
  fixAmong([...NODE_TRUST, [/cluster mode/, "Take the database's number out of REDIS_URL."]], error) ??
  "Start Redis 6 or later, or correct REDIS_URL.";

/** `usual` is the fix if neither a certificate nor a proxy is the cause. */
export function httpFix(url: string, error: unknown, usual: string): string {
  const known = fixAmong(NODE_TRUST, error);
  const proxy = /^https?:/.test(url) && URL.canParse(url) ? proxyFor(url)?.variable : undefined;
  if (known || !proxy) return known ?? usual;
  const allow = `Have the proxy in ${proxy} allow ${new URL(url).host}, or list that host in NO_PROXY.`;
  const causes: Causes = [
    [/\b407\b/, `Correct the user and password in ${proxy}.`],
    [/ECONNREFUSED|ENOTFOUND|EAI_AGAIN|CONNECT_TIMEOUT|Connect Timeout/, `Start the proxy, or correct ${proxy}.`],
    [/proxy (answered |response \()4/i, allow],
  ];
  return fixAmong(causes, error) ?? `${usual} Or: ${allow}`;
}
