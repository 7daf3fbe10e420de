// Compares decimal numbers as written, without rounding them.

const PARTS = /^(-?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** One spelling for each value: `1.50`, `15e-1` and `0.15E1` all give `15e-1`. */
export function decimalValue(text: string): string {
  const [, sign = "", whole = "", fraction = "", exponent = "0"] = PARTS.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  if (end === 0) return "0";
  // Sums this large would round, and make different values equal. Left as written, they only seem to differ.
  if (Math.abs(Number(exponent)) > 1e15) return text.toLowerCase();
  return `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}

/** Whether the value is the same once parsed and printed again: true of 19.99, false of 9007199254740993. */
export function survivesParsing(text: string): boolean {
  // A double holds any 15 digits.
  if (text.length <= 15 && !text.includes("e") && !text.includes("E")) return true;
  const parsed = Number(text);
  if (!Number.isFinite(parsed)) return false;
  const printed = String(parsed);
  return printed === text || decimalValue(printed) === decimalValue(text);
}
