// `strings.*`, `crypto.sha256` and `net.cidr_is_valid`.

import { hash } from "node:crypto";
import { isIP } from "node:net";
import { asString, asStrings } from "./operands.ts";
import type { Builtin } from "./value.ts";

const anyMatch =
  (test: "startsWith" | "endsWith"): Builtin =>
  ([search, base]) => {
    const parts = asStrings(base);
    return asStrings(search).some((text) => parts.some((part) => text[test](part)));
  };

export const STRINGS: Record<string, Builtin> = {
  "strings.any_prefix_match": anyMatch("startsWith"),
  "strings.any_suffix_match": anyMatch("endsWith"),
  "strings.count": ([search, part]) =>
    asString(part) === "" ? [...asString(search)].length + 1 : asString(search).split(asString(part)).length - 1,
  "crypto.sha256": ([text]) => hash("sha256", asString(text)),
  "net.cidr_is_valid": ([cidr]) => {
    const [, address = "", bits] = (typeof cidr === "string" && /^([^/%]+)\/(\d+)$/.exec(cidr)) || [];
    const version = isIP(address);
    return version !== 0 && Number(bits) <= (version === 4 ? 32 : 128);
  },
};
