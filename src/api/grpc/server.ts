// The gRPC server: SubscribeService, with standard health and reflection.

import { promisify } from "node:util";
import { logVerbosity, Server, ServerCredentials, type ServiceDefinition, setLogVerbosity } from "@grpc/grpc-js";
import type { MessageTypeDefinition, PackageDefinition } from "@grpc/proto-loader";
import { loadSync } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import { protoPath as HEALTH_PROTO, HealthImplementation } from "grpc-health-check";
import descriptor, { type IFileDescriptorProto } from "protobufjs/ext/descriptor/index.js";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { packagePath } from "../../base/package.ts";
import { tlsOf } from "../../base/settings/tls.ts";
import { settlesWithin } from "../../base/time-slicer.ts";
import { type GrpcDeps, subscribeService } from "./subscribe.ts";

const { FileDescriptorProto } = descriptor;

/** The loader leaves out a file's imports, and the suffix that the name of a map's entry type must have. */
function repairDescriptor(file: IFileDescriptorProto, files: IFileDescriptorProto[]): void {
  const fields = (file.messageType ?? []).flatMap(({ field = [] }) => field);
  file.dependency = files
    .filter((other) => other !== file && fields.some(({ typeName }) => typeName?.startsWith(`${other.package}.`)))
    .map(({ name }) => name);
  for (const { field = [], nestedType = [] } of file.messageType ?? []) {
    for (const entry of nestedType.filter(({ options, name }) => options?.mapEntry && !name?.endsWith("Entry"))) {
      for (const map of field) if (map.typeName === entry.name) map.typeName += "Entry";
      entry.name += "Entry";
    }
  }
}

function reflectionOf(definitions: PackageDefinition): ReflectionService {
  // Every message type carries all the files.
  const type = Object.values(definitions).find(({ format }) => format) as MessageTypeDefinition<object, object>;
  const files = type.fileDescriptorProtos.map((bytes) => FileDescriptorProto.decode(bytes) as IFileDescriptorProto);
  for (const file of files) repairDescriptor(file, files);
  const fileDescriptorProtos = files.map((file) => Buffer.from(FileDescriptorProto.encode(file).finish()));
  return new ReflectionService({ all: { ...type, fileDescriptorProtos } });
}

export interface GrpcListener {
  /** Host and port. */
  address: string;
  /** Makes health checks answer NOT_SERVING, while calls are still taken. */
  retire(): void;
  close(): Promise<void>;
}

const SERVICE = "hebbs.v1.SubscribeService";
const SHUTDOWN_MS = 1000;

// Read as the module loads, which is while the store opens.
const definitions = loadSync([packagePath("schemas/subscribe.proto"), HEALTH_PROTO], { keepCase: true, longs: String });
const reflection = reflectionOf(definitions);

export async function listenGrpc(deps: GrpcDeps): Promise<GrpcListener> {
  const { settings } = deps;
  // The library would print a failure to listen beside the error below.
  if (!process.env.GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);
  const server = new Server({
    "grpc.enable_channelz": 0,
    // A character is at most three bytes, and the rest of a request is small.
    "grpc.max_receive_message_length": Math.max(2 ** 22, 4 * settings.limits.feed_characters),
    // Pings find a client that vanished without closing its connection.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 20_000,
  });
  const health = new HealthImplementation({ "": "SERVING", [SERVICE]: "SERVING" });
  server.addService(definitions[SERVICE] as ServiceDefinition, subscribeService(deps));
  health.addToServer(server);
  reflection.addToServer(server);

  const tls = tlsOf(settings);
  const credentials = tls
    ? ServerCredentials.createSsl(null, [{ cert_chain: tls.cert, private_key: tls.key }])
    : ServerCredentials.createInsecure();
  const host = settings.host.includes(":") ? `[${settings.host}]` : settings.host;
  const bind = promisify(server.bindAsync).bind(server);
  const port = await bind(`${host}:${settings.grpc_port}`, credentials).catch((error: unknown) => {
    const place = `${settings.host} port ${settings.grpc_port} (COUNTERSIGN_HOST, COUNTERSIGN_GRPC_PORT)`;
    throw new CountersignError("invalid_setting", `Cannot listen for gRPC on ${place}: ${messageOf(error)}`);
  });
  return {
    address: `${host}:${port}`,
    retire() {
      for (const name of ["", SERVICE]) health.setStatus(name, "NOT_SERVING");
    },
    async close() {
      // A client that watches health never ends its call.
      if (!(await settlesWithin(SHUTDOWN_MS, promisify(server.tryShutdown).call(server)))) server.forceShutdown();
    },
  };
}
