import { decodeJwt } from "jose";

/** The claims of every signed entry, oldest first. */
export async function ledgerOf(auditor) {
  const lines = (await (await auditor.fetch("GET", "/v1/receipts/export")).text()).trim().split("\n");
  return lines.map((line) => JSON.parse(line)).flatMap(({ jws }) => (jws ? decodeJwt(jws) : []));
}
