// Every setting, described once.

import { type Static, type TInteger, type TOptional, type TString, Type } from "@sinclair/typebox";
import { Closed, MapOf, OneOf } from "../json/shape.ts";
import { RuleSettings } from "./bundle.ts";
import { Limits, Retention } from "./limits.ts";
import { Lookups } from "./lookups.ts";
import { McpServer, McpSettings } from "./mcp.ts";
import { MemorySettings } from "./memory.ts";
import { RateLimit, ShutdownSettings, Webhook } from "./operations.ts";
import { OidcSettings, SlackSettings } from "./people.ts";
import { Profile } from "./profiles.ts";
import { TlsSettings } from "./tls.ts";
import { Models, Upstreams } from "./upstreams.ts";

const port = (initial: number, description: string): TInteger =>
  Type.Integer({ minimum: 0, maximum: 65_535, default: initial, description });
const url = (schemes: string, expected: string, description: string): TOptional<TString> =>
  Type.Optional(Type.String({ pattern: `^(${schemes})://`, expected, description }));

export const Settings = Closed({
  host: Type.String({ default: "127.0.0.1", description: "The address to listen on." }),
  port: port(6381, "The HTTP port. 0 takes a free one."),
  grpc_port: port(6380, "The gRPC port. 0 takes a free one."),
  tls: Type.Optional(TlsSettings),
  public_url: url(
    "https?",
    "an http or https URL",
    "The gateway's address as approvers reach it, for links and signing in.",
  ),
  auth: OneOf(["required", "optional"], {
    default: "required",
    description: "`optional` opens the memory and subscribe routes to requests with no key. Loopback only.",
  }),
  data_dir: Type.String({ default: ".countersign", description: "Holds the embedded store and the signing key." }),
  database_url: url("postgres|postgresql", "a postgres:// URL", "PostgreSQL 15 or later. Default: the embedded store."),
  redis_url: url("rediss?", "a redis:// URL", "Redis, for several replicas."),
  admin_key: Type.Optional(
    Type.String({
      pattern: "^[!-~]+$",
      expected: "printable ASCII with no spaces",
      description:
        "The first admin key, in place of any earlier one. At least 16 characters unless `host` is loopback. Default: made at first start and shown once.",
    }),
  ),
  signing_key: Type.Optional(
    Type.String({ description: "Ed25519 PKCS#8 PEM. Default: made at first start and kept in the data folder." }),
  ),
  distrusted_signing_keys: Type.Array(
    Type.String({ pattern: "^[\\w-]{43}$", expected: "the kid of a key in /.well-known/jwks.json" }),
    { default: [], description: "The `kid` of each compromised signing key. They are left out of the JWKS." },
  ),
  log_level: OneOf(["debug", "info", "warn", "error", "silent"], {
    default: "info",
    description: "`debug` adds a line for each request.",
  }),
  rules: RuleSettings,
  lookups: Lookups,
  upstreams: Upstreams,
  models: Models,
  mcp_servers: MapOf(McpServer, { default: {}, description: "Each is served at `/mcp/NAME`." }),
  mcp: McpSettings,
  profiles: MapOf(Profile, { default: {}, description: "Governance that the operator pins to keys, by name." }),
  webhooks: Type.Array(Webhook, { default: [], description: "Receivers of approval events." }),
  oidc: Type.Optional(OidcSettings),
  slack: Type.Optional(SlackSettings),
  memory: MemorySettings,
  retention: Retention,
  limits: Limits,
  rate_limit: Type.Optional(RateLimit),
  shutdown: ShutdownSettings,
});
export type Settings = Static<typeof Settings>;

/** Variables win over the file. Each names the setting that it sets. */
export const VARIABLES: Record<string, string[]> = {
  COUNTERSIGN_HOST: ["host"],
  COUNTERSIGN_PORT: ["port"],
  COUNTERSIGN_GRPC_PORT: ["grpc_port"],
  COUNTERSIGN_TLS_CERT: ["tls", "cert"],
  COUNTERSIGN_TLS_KEY: ["tls", "key"],
  COUNTERSIGN_PUBLIC_URL: ["public_url"],
  COUNTERSIGN_UPSTREAM_URL: ["upstreams", "default", "url"],
  COUNTERSIGN_UPSTREAM_KEY: ["upstreams", "default", "key"],
  COUNTERSIGN_BUNDLE: ["rules", "bundle"],
  COUNTERSIGN_DATA_DIR: ["data_dir"],
  COUNTERSIGN_ADMIN_KEY: ["admin_key"],
  COUNTERSIGN_SIGNING_KEY: ["signing_key"],
  COUNTERSIGN_LOG_LEVEL: ["log_level"],
  DATABASE_URL: ["database_url"],
  REDIS_URL: ["redis_url"],
};
