// Loads OpenTelemetry's SDK, but only if the environment asks for traces.

import type { Agent } from "node:http";
import { proxyFor } from "../../base/http/proxy.ts";
import type { Log } from "../../base/log.ts";
import type { Environment } from "../../base/settings/load.ts";
import type { Tracing } from "./tracing.ts";

/** The exporter speaks through `node:http`, so it cannot use the dispatcher that other requests do. */
async function throughProxy(endpoint: string | undefined): Promise<{ httpAgentOptions?: () => Agent }> {
  const proxy = endpoint && URL.canParse(endpoint) && proxyFor(endpoint);
  if (!proxy) return {};
  const agent = endpoint.startsWith("https:")
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy.uri)
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy.uri);
  return { httpAgentOptions: () => agent };
}

export async function openTracing(env: Environment | undefined, log: Log): Promise<Tracing | undefined> {
  const variable = (name: string): string | undefined => env?.[`OTEL_${name}`]?.trim().toLowerCase() || undefined;
  const ofExporter = (name: string): string | undefined =>
    variable(`EXPORTER_OTLP_TRACES_${name}`) ?? variable(`EXPORTER_OTLP_${name}`);
  const exporter = variable("TRACES_EXPORTER") ?? (ofExporter("ENDPOINT") ? "otlp" : "none");
  if (exporter === "none" || variable("SDK_DISABLED") === "true") return undefined;
  const protocol = ofExporter("PROTOCOL") ?? "http/protobuf";
  // A platform may set these for every process that it runs, so they must not stop the gateway.
  if (!/\botlp\b/.test(exporter) || !["http/protobuf", "http/json"].includes(protocol)) {
    log.warn({ exporter, protocol }, "no traces are sent: only otlp over http/protobuf or http/json is supported");
    return undefined;
  }
  const [{ Tracing }, { OTLPTraceExporter }] = await Promise.all([
    import("./tracing.ts"),
    protocol === "http/json"
      ? import("@opentelemetry/exporter-trace-otlp-http")
      : import("@opentelemetry/exporter-trace-otlp-proto"),
  ]);
  return new Tracing(new OTLPTraceExporter(await throughProxy(ofExporter("ENDPOINT"))), log);
}
