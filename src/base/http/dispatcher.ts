// Connections to other services: direct, or through the proxy that the environment names for each.

import { Agent, type Dispatcher, Pool, ProxyAgent } from "undici";
import { proxyFor } from "./proxy.ts";

/** For one origin, which each request must name too. */
export function outboundPool(origin: string | URL, options: Pool.Options = {}): Dispatcher {
  const proxy = proxyFor(origin);
  if (!proxy) return new Pool(origin, options);
  return new ProxyAgent({
    uri: proxy.uri,
    // Proxies commonly allow tunnels to port 443 alone, so plain HTTP is forwarded.
    proxyTunnel: false,
    factory: (target, own) => new Pool(target, { ...options, ...own }),
  });
}

/** For any origin. */
export const outboundAgent = (options: Pool.Options = {}): Dispatcher =>
  new Agent({ factory: (origin) => outboundPool(origin, options) });
