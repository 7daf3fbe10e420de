// Checks of the servers that the settings name, and of the ports to listen on.

import { once } from "node:events";
import { createServer } from "node:net";
import { CountersignError, messageOf } from "../../../base/errors.ts";
import { proxyNamed } from "../../../base/http/proxy.ts";
import { createLog } from "../../../base/log.ts";
import type { Environment } from "../../../base/settings/load.ts";
import type { Settings } from "../../../base/settings/settings.ts";
import type { UpstreamSettings } from "../../../base/settings/upstreams.ts";
import { counted } from "../../../base/text.ts";
import { countInRedis } from "../../../identity/rates.ts";
import { openBus } from "../../../store/bus.ts";
import { visitStore } from "../../../store/database.ts";
import { appliedSteps, readMigrations } from "../../../store/migrate.ts";
import { modelsOf } from "../../../upstream/catalogue.ts";
import { Provider } from "../../../upstream/provider.ts";
import { probe } from "../ready.ts";
import { databaseFix, httpFix, redisFix } from "./causes.ts";
import { failed, ok, type Result, warning } from "./finding.ts";

export async function checkPostgres({ database_url: url, data_dir: dataDir }: Settings): Promise<Result> {
  try {
    return await visitStore({ url, dataDir, log: createLog("silent") }, async (tx, pooled) => {
      await tx.query("set transaction read only");
      const migrations = readMigrations();
      const due = migrations.length - ((await appliedSteps(tx, migrations)) ?? 0);
      const { rows } = await tx.query(
        "select pg_is_in_recovery() as standby, has_schema_privilege(current_schema(), 'create') as creates",
      );
      if (rows[0].standby) return failed("The server is a standby.", "Point DATABASE_URL at the primary.");
      const server = pooled ? "PostgreSQL behind a pooler" : "PostgreSQL";
      if (due === 0) return ok(`${server}, with this release's schema`);
      if (rows[0].creates) return ok(`${server}; the next start makes or migrates its tables`);
      return failed(
        "The user cannot create tables.",
        "Make it the database's owner, or GRANT CREATE ON SCHEMA public.",
      );
    });
  } catch (error) {
    const explained = error instanceof CountersignError && error.code === "invalid_setting";
    return failed(error, explained ? null : databaseFix(error));
  }
}

export async function checkRedis({ redis_url: url, rate_limit }: Settings): Promise<Result> {
  if (!url) return ok("not set; one replica needs none");
  let reason = "";
  const log = createLog("warn", { write: (line) => (reason ||= JSON.parse(line).err?.message ?? "") });
  const bus = await openBus({ url, namespace: "doctor", log });
  const { redis, prefix } = bus;
  try {
    if (!redis) return failed(`Redis does not answer: ${reason}`, redisFix(reason));
    if (rate_limit) await countInRedis(redis, `${prefix}rate`, 1);
    return await redis.clusterInfo().then(
      () => ok("it answers, as a Redis Cluster"),
      () => ok("it answers"),
    );
  } catch (error) {
    const fix = "Point REDIS_URL at the primary, as a user who may run EVAL, INCR, PEXPIRE and PTTL.";
    return failed(`Each replica would count rates alone: ${messageOf(error)}`, fix);
  } finally {
    await bus.close();
  }
}

/** Undefined if there is none. The checks of each service show whether it works. */
export function proxyCheck(env: Environment): (() => Result) | undefined {
  if (!Object.entries(env).some(([name, value]) => /^https?_proxy$/i.test(name) && value?.trim())) return undefined;
  return () => {
    const [secure, plain] = [proxyNamed("https_proxy", env), proxyNamed("http_proxy", env)];
    const way = (proxy: typeof secure): string => (proxy ? `through ${new URL(proxy.uri).host}` : "direct");
    return ok(`https goes ${way(secure)} and http ${way(plain)}, except to loopback and NO_PROXY`);
  };
}

/** Lists its models, which costs nothing. */
export async function checkUpstream(name: string, upstream: UpstreamSettings, { limits }: Settings): Promise<Result> {
  const provider = new Provider(name, upstream, limits);
  const setting = (field: string): string =>
    `upstreams.${name}.${field}${name === "default" ? ` (COUNTERSIGN_UPSTREAM_${field.toUpperCase()})` : ""}`;
  try {
    return ok(`it answers; models listed: ${(await modelsOf(provider)).length}`);
  } catch (error) {
    const { code, status = 500 } = error as Partial<CountersignError>;
    if (code === "upstream_denied") {
      const fix = status === 401 ? `Correct ${setting("key")}.` : "Check the account's credit and the key's rights.";
      return failed(error, status === 403 ? httpFix(upstream.url, error, fix) : fix);
    }
    if (status < 500) {
      const fix = `Some providers list no models. If chat fails too, check that ${setting("url")} ends in /v1.`;
      return warning(`It answers ${status} to GET /models.`, fix);
    }
    return failed(error, httpFix(upstream.url, error, `Start it, or correct ${setting("url")}.`));
  } finally {
    await provider.close();
  }
}

/** Lists its tools, and calls none. A stdio server is started for this, and ended. */
export async function checkMcpServer(name: string, settings: Settings): Promise<Result> {
  const { inspectServer } = await import("../../../protocols/mcp/inspect.ts");
  const setting = `mcp_servers.${name}`;
  try {
    const { revision, tools } = await inspectServer(name, settings, createLog("silent"));
    const message = `it answers in ${revision}, with ${counted(tools.size, "tool")}`;
    if (Object.values(settings.profiles).some(({ mcp_servers }) => mcp_servers?.includes(name))) return ok(message);
    return warning(`No key can use it, though ${message}.`, "List it in the mcp_servers of a profile.");
  } catch (error) {
    const url = settings.mcp_servers[name]?.url;
    const fix = url
      ? httpFix(url, error, `Start it, or correct ${setting}.url or its headers.`)
      : `Run ${setting}.command by hand to see why. It gets only PATH and its own env.`;
    return failed(error, fix);
  }
}

async function listenFault(host: string, port: number): Promise<NodeJS.ErrnoException | undefined> {
  const server = createServer().listen(port, host);
  try {
    await once(server, "listening");
    await once(server.close(), "close");
    return undefined;
  } catch (error) {
    return error as Error;
  }
}

export async function checkPorts(settings: Settings): Promise<Result> {
  const { host, port, grpc_port } = settings;
  if (port !== 0 && port === grpc_port)
    return failed(`HTTP and gRPC both have port ${port}.`, "Set another COUNTERSIGN_GRPC_PORT.");
  for (const [variable, number] of Object.entries({ COUNTERSIGN_PORT: port, COUNTERSIGN_GRPC_PORT: grpc_port })) {
    const fault = await listenFault(host, number);
    if (!fault) continue;
    if (fault.code !== "EADDRINUSE") return failed(fault, `Set another COUNTERSIGN_HOST or ${variable}.`);
    if (number === port && (await probe(settings, "/v1/release"))?.name === "countersign")
      return ok(`a gateway is running on ${host} port ${port}`);
    return failed(`Port ${number} is in use.`, `Stop what listens there, or set another ${variable}.`);
  }
  return ok(`${port} and ${grpc_port} are free on ${host}`);
}
