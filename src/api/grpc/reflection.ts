// Reflection, with descriptors that strict clients such as grpcurl accept.

import type { MessageTypeDefinition, PackageDefinition } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import descriptor, { type IFileDescriptorProto } from "protobufjs/ext/descriptor/index.js";

const { FileDescriptorProto } = descriptor;

/** The loader leaves out a file's imports, and the suffix that the name of a map's entry type must have. */
function mend(file: IFileDescriptorProto, files: IFileDescriptorProto[]): void {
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

export function reflectionOf(definitions: PackageDefinition): ReflectionService {
  // Every message type carries all the files.
  const type = Object.values(definitions).find(({ format }) => format) as MessageTypeDefinition<object, object>;
  const files = type.fileDescriptorProtos.map((bytes) => FileDescriptorProto.decode(bytes) as IFileDescriptorProto);
  for (const file of files) mend(file, files);
  const fileDescriptorProtos = files.map((file) => Buffer.from(FileDescriptorProto.encode(file).finish()));
  return new ReflectionService({ all: { ...type, fileDescriptorProtos } });
}
