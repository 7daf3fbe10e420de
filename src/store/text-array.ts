// PostgreSQL's binary form of `text[]`, which neither side has to escape or scan.

const TEXT_TYPE = 25;
const HEADER_BYTES = 20;
/** Room for an item's length. */
const GAP = "\0\0\0\0";

export function textArray(items: readonly (string | null)[]): Buffer {
  // Encoded in one call, which costs about as much as a call for one short item.
  const text = ["", ...items].join(GAP);
  const size = Buffer.byteLength(text);
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + size);
  bytes.write(text, HEADER_BYTES, size === text.length ? "latin1" : "utf8");
  let at = 0;
  // Dimensions, whether there are nulls, element type, length, first index.
  for (const word of [1, Number(items.includes(null)), TEXT_TYPE, items.length, 1]) at = bytes.writeInt32BE(word, at);
  for (const item of items) {
    const length = item === null ? -1 : size === text.length ? item.length : Buffer.byteLength(item);
    at = bytes.writeInt32BE(length, at) + Math.max(length, 0);
  }
  return bytes;
}
