// The MCP proxy and its background work. The SDK is loaded only if there is a server.

import type { Freezes } from "../identity/freezes.ts";
import type { BundleSource } from "../policy/source.ts";
import type { McpProxy } from "../protocols/mcp/proxy.ts";
import { PeriodicJobs } from "../store/periodic-jobs.ts";
import type { Infrastructure, RegisterCloser } from "./infrastructure.ts";

export async function openMcp(
  deps: Infrastructure & { bundles: BundleSource; freezes: Freezes },
  own: RegisterCloser,
): Promise<McpProxy | undefined> {
  if (Object.keys(deps.settings.mcp_servers).length === 0) return undefined;
  const { McpProxy } = await import("../protocols/mcp/proxy.ts");
  const proxy = own(await McpProxy.open(deps));
  const jobs = own(new PeriodicJobs(deps.log));
  jobs.every(1, "end idle MCP servers", async () => proxy.sessions.endIdle());
  jobs.every(2, "record abandoned MCP calls", async () => {
    await proxy.callLog.renewLease();
    await proxy.callLog.recordAbandoned();
  });
  return proxy;
}
