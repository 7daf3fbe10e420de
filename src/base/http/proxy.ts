// Which proxy the environment names for an address, and `fetch` through it. undici is loaded only if there is one.

import { BlockList, isIP } from "node:net";
import type { Dispatcher } from "undici";
import { CountersignError } from "../errors.ts";

type Variables = Record<string, string | undefined>;

export interface ProxyServer {
  /** The one that names it. Messages give this, since the URL may hold a password. */
  variable: string;
  uri: string;
}

/** A proxy's loopback is another machine's. Servers print the unspecified addresses as their own, and those mean it too. */
const ALWAYS_DIRECT = ["localhost", "127.0.0.0/8", "::1", "::ffff:127.0.0.0/104", "0.0.0.0", "::"];

const bare = (host: string): string => host.replace(/^\[|\]$|\.$/g, "");

/** The lower-case name comes first, as in curl. */
const nameIn = (env: Variables, name: string): string => (env[name]?.trim() ? name : name.toUpperCase());

function inRange(host: string, range: string): boolean {
  const [first = "", bits] = range.split("/");
  const family = isIP(host);
  const width = family === 4 ? 32 : 128;
  const length = bits === undefined ? width : Number.parseInt(bits, 10);
  if (isIP(first) !== family || !(length >= 0 && length <= width)) return false;
  const type = family === 4 ? "ipv4" : "ipv6";
  const list = new BlockList();
  list.addSubnet(first, length, type);
  return list.check(host, type);
}

/** undici's own reading of `NO_PROXY` has no ranges, which clusters commonly list. */
function isExempt(url: URL, entry: string): boolean {
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false;
  if (name === "*") return true;
  const host = bare(url.hostname);
  if (isIP(host)) return inRange(host, bare(name));
  return `.${host}`.endsWith(`.${bare(name).replace(/^\*?\./, "")}`);
}

export function proxyNamed(name: "http_proxy" | "https_proxy", env: Variables = process.env): ProxyServer | undefined {
  const variable = nameIn(env, name);
  const given = env[variable]?.trim();
  if (!given) return undefined;
  const uri = given.includes("://") ? given : `http://${given}`;
  if (URL.canParse(uri) && /^https?:/i.test(uri)) return { variable, uri };
  const message = `${variable} must be an http or https URL, such as http://proxy.example.com:3128.`;
  throw new CountersignError("invalid_setting", message);
}

export function proxyFor(address: string | URL, env: Variables = process.env): ProxyServer | undefined {
  const url = new URL(address);
  const listed = env[nameIn(env, "no_proxy")]?.toLowerCase().match(/[^\s,]+/g) ?? [];
  if ([...ALWAYS_DIRECT, ...listed].some((entry) => isExempt(url, entry))) return undefined;
  return proxyNamed(url.protocol === "https:" ? "https_proxy" : "http_proxy", env);
}

/** The status with which a proxy refused to pass a request on. undici gives it only in words. */
export function proxyRefusal(error: Error): number | undefined {
  const status = /^Proxy (?:response|Authentication Required) \((\d+)\)/.exec(error.message)?.[1];
  return status === undefined ? undefined : Number(status);
}

let agent: Promise<Dispatcher> | undefined;

export async function outboundFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const proxy = proxyFor(url);
  if (!proxy) return fetch(url, init);
  agent ??= import("./dispatcher.ts").then(({ outboundAgent }) => outboundAgent());
  return fetch(url, { ...init, dispatcher: await agent } as RequestInit).catch((error: Error) => {
    if (!(error.cause instanceof Error) || init?.signal?.aborted) throw error;
    // A refused tunnel is reported as a cancelled request, whose cause has the status.
    const { message } = error.cause.cause instanceof Error ? error.cause.cause : error.cause;
    const cause = new Error(`through the proxy in ${proxy.variable}: ${message}`);
    throw new TypeError(`fetch failed ${cause.message}`, { cause });
  });
}
