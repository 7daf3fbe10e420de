// PostgreSQL's binary form of `text[]`, which neither side has to escape or scan.

const TEXT_TYPE = 25;
const HEADER_BYTES = 20;

export function textArray(items: readonly (string | null)[]): Buffer {
  let size = HEADER_BYTES;
  for (const item of items) size += 4 + (item === null ? 0 : Buffer.byteLength(item));
  const bytes = Buffer.allocUnsafe(size);
  let at = 0;
  // Dimensions, whether there are nulls, element type, length, first index.
  for (const word of [1, Number(items.includes(null)), TEXT_TYPE, items.length, 1]) at = bytes.writeInt32BE(word, at);
  for (const item of items) {
    const length = item === null ? -1 : bytes.write(item, at + 4);
    at = bytes.writeInt32BE(length, at) + Math.max(length, 0);
  }
  return bytes;
}
