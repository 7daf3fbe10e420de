// Reads a schema's regular expressions.

const NEEDS_UNICODE = /(?<!\\)(?:\\\\)*\\[pPu]\{/;

/** Unicode mode where the pattern allows it. Throws a `SyntaxError` for a pattern that neither mode can read. */
export function readPattern(source: string): RegExp {
  try {
    return new RegExp(source, "u");
  } catch (thrown) {
    // Outside Unicode mode, \p{L} would silently mean the letters "p{L}".
    if (NEEDS_UNICODE.test(source)) throw thrown;
    return new RegExp(source);
  }
}
