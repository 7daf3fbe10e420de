// Altered copies of a bundle.

import { gzipSync } from "node:zlib";
import { Header, Pax } from "tar";
import { unpack } from "../../src/policy/archive.ts";

function entryOf(path, content) {
  const header = new Header({ path: "named-by-pax", type: "File", size: content.length });
  header.encode();
  return [new Pax({ path }).encode(), header.block, content, Buffer.alloc(-content.length & 511)];
}

export function pack(files) {
  const blocks = Object.entries(files).flatMap(([path, content]) =>
    content === undefined ? [] : entryOf(path, Buffer.from(content)),
  );
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

/** A change of undefined removes the file. */
export const repack = (archive, changes) => pack({ ...Object.fromEntries(unpack(archive)), ...changes });
