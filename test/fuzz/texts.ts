// Texts for parsers to choke on.

import fc from "fast-check";

export const madeOf = (pieces, maxLength = 12) =>
  fc.string({ unit: fc.constantFrom(...pieces), maxLength, size: "max" });

/** Any code points, and halves of them. */
export const anyText = fc.oneof(
  fc.string({ unit: "binary" }),
  madeOf([...'aé😀"\\{}, \n\0', "\ud83d", "\ude00", "NULL", "__proto__"]),
);

/** One of `texts`, perhaps with a stretch replaced by one of `pieces`. */
export const damaged = (texts, pieces) =>
  fc.tuple(texts, fc.nat(), fc.nat(2), fc.constantFrom("", ...pieces)).map(([text, place, cut, piece]) => {
    const at = place % (text.length + 1);
    return text.slice(0, at) + piece + text.slice(at + cut);
  });
