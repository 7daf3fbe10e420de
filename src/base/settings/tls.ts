// The certificate that both listeners present.

import { createSecureContext } from "node:tls";
import { type Static, Type } from "@sinclair/typebox";
import { CountersignError, messageOf } from "../errors.ts";
import { Closed } from "../json/shape.ts";
import { readText } from "./file.ts";

export const TlsSettings = Closed(
  {
    cert: Type.String({ minLength: 1, description: "Path of the certificate as PEM, followed by its chain." }),
    key: Type.String({ minLength: 1, description: "Path of its private key as PEM, with no passphrase." }),
  },
  { description: "Serves HTTP and gRPC over TLS alone. Default: both in the clear." },
);
export type TlsSettings = Static<typeof TlsSettings>;

export interface Tls {
  cert: Buffer;
  key: Buffer;
}

/** Reads both files and checks that they make a pair. Undefined when TLS is off. */
export function tlsOf({ tls }: { tls?: TlsSettings }): Tls | undefined {
  if (!tls) return undefined;
  const pair = { cert: Buffer.from(readText(tls.cert)), key: Buffer.from(readText(tls.key)) };
  try {
    if (pair.cert.length === 0 || pair.key.length === 0) throw new Error("a file is empty");
    createSecureContext(pair);
  } catch (error) {
    const files = `tls.cert (${tls.cert}) and tls.key (${tls.key})`;
    throw new CountersignError("invalid_setting", `${files} must be a certificate and its key: ${messageOf(error)}`);
  }
  return pair;
}
