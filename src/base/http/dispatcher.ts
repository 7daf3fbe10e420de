// Connections to other services: direct, or through the proxy that the environment names for each.

import { Agent, type Dispatcher, errors, Pool, ProxyAgent } from "undici";
import { proxyFor } from "./proxy.ts";

/** As long as undici gives a direct connection. A request's signal does not end this wait. */
const TUNNEL_MS = 10_000;

/** A proxy that leaves a tunnel unanswered has failed to connect, and is not to be taken for a slow server. */
function tunnelPool(proxy: URL, options: object): Dispatcher {
  const pool = new Pool(proxy, { ...options, headersTimeout: TUNNEL_MS });
  const connect = (tunnel: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> =>
    open(tunnel).catch((error) => {
      throw error instanceof errors.HeadersTimeoutError ? new errors.ConnectTimeoutError() : error;
    });
  const open: typeof connect = pool.connect.bind(pool) as Dispatcher["connect"];
  return Object.assign(pool, { connect });
}

/** For one origin, which each request must name too. */
export function outboundPool(origin: string | URL, options: Pool.Options = {}): Dispatcher {
  const proxy = proxyFor(origin);
  if (!proxy) return new Pool(origin, options);
  return new ProxyAgent({
    uri: proxy.uri,
    // Proxies commonly allow tunnels to port 443 alone, so plain HTTP is forwarded.
    proxyTunnel: false,
    clientFactory: tunnelPool,
    factory: (target, own) => new Pool(target, { ...options, ...own }),
  });
}

/** For any origin. */
export const outboundAgent = (options: Pool.Options = {}): Dispatcher =>
  new Agent({ factory: (origin) => outboundPool(origin, options) });
