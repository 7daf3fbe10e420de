// `net.cidr_*`, with Go's reading of addresses: an IPv4 address that is written as IPv6 is an IPv4 address.

import { isIP } from "node:net";
import { asString, type Correction, replacedBy, type Value } from "./value.ts";

/** Its first and last addresses, as IPv6. */
type Network = [first: bigint, last: bigint];

const IPV4_PREFIX = 0xffffn;
const CIDR_TEXT = /^([^/]+)\/(\d+)$/;

const isIpv4 = (address: bigint): boolean => address >> 32n === IPV4_PREFIX;

function groupsOf(text: string): number[] {
  return text
    .split(":")
    .filter(Boolean)
    .flatMap((group) => {
      if (!group.includes(".")) return Number.parseInt(group, 16);
      const octets = Buffer.from(group.split(".").map(Number));
      return [octets.readUInt16BE(0), octets.readUInt16BE(2)];
    });
}

function addressOf(text: string): bigint | undefined {
  if (isIP(text) === 0 || text.includes("%")) return undefined;
  const [head = [], tail = []] = (text.includes(":") ? text : `::ffff:${text}`).split("::").map(groupsOf);
  const groups = [...head, ...Array<number>(8 - head.length - tail.length).fill(0), ...tail];
  return groups.reduce((address, group) => (address << 16n) + BigInt(group), 0n);
}

export function networkOf(value: Value | undefined): Network | undefined {
  const [, text = "", prefix] = (typeof value === "string" && CIDR_TEXT.exec(value)) || [];
  const [address, freeBits] = [addressOf(text), (text.includes(":") ? 128 : 32) - Number(prefix)];
  if (address === undefined || freeBits < 0) return undefined;
  const hosts = (1n << BigInt(freeBits)) - 1n;
  return [address & ~hosts, address | hosts];
}

function asNetwork(value: Value | undefined): Network {
  const network = networkOf(asString(value));
  if (!network) throw new SyntaxError("the text is not an IP range such as 10.0.0.0/8");
  return network;
}

const holds = ([first, last]: Network, address: bigint): boolean =>
  isIpv4(first) === isIpv4(address) && first <= address && address <= last;

export const CIDR: Record<string, Correction> = {
  "net.cidr_contains": replacedBy(([outer, inner]) => {
    const [network, address] = [asNetwork(outer), addressOf(asString(inner))];
    const ends = address === undefined ? networkOf(inner) : [address];
    if (!ends) throw new SyntaxError("the text is neither an IP address nor a range");
    return ends.every((end) => holds(network, end));
  }),
  "net.cidr_intersects": replacedBy(([first, second]) => {
    const [a, b] = [asNetwork(first), asNetwork(second)];
    return holds(a, b[0]) || holds(b, a[0]);
  }),
};
