// Go's `fmt.Sprintf` over the three types that OPA hands it: integers, floats, and everything else as a string.

import { ExactNumber } from "../../base/json/value.ts";
import { printFloat, printValue, quote } from "./print.ts";
import { asString, type Builtin, isInteger, type Value, wrongType } from "./value.ts";

type Operand = bigint | number | string;

interface Spec {
  flags: string;
  width: number;
  precision: number | undefined;
  verb: string;
}

const DIRECTIVE = /%([-+# 0]*)(\d*)(?:\.(\d*))?(?:\[(\d+)\])?(.?)/gsu;
const NEEDS_ESCAPES = /[`\ufeff]|[^\t -~\u0080-\uffff]/;
const MAX_WIDTH = 1e6;
const PLAIN: Spec = { flags: "", width: 0, precision: undefined, verb: "v" };
const RADIXES: Record<string, [radix: number, prefix: string]> = {
  v: [10, ""],
  d: [10, ""],
  b: [2, "0b"],
  o: [8, "0"],
  x: [16, "0x"],
  X: [16, "0x"],
};
const FLOAT_VERBS: Record<string, "e" | "f" | "g"> = { e: "e", E: "e", f: "f", F: "f", g: "g", G: "g", v: "g" };

function operandOf(value: Value): Operand {
  if (!(value instanceof ExactNumber)) return typeof value === "string" ? value : printValue(value);
  if (isInteger(value)) return BigInt(value.text);
  return Number.isFinite(Number(value)) ? Number(value) : value.text;
}

function goType(operand: Operand): string {
  if (typeof operand === "bigint") return BigInt.asIntN(64, operand) === operand ? "int" : "*big.Int";
  return typeof operand === "number" ? "float64" : "string";
}

function pad(text: string, { flags, width }: Spec, sign = ""): string {
  const room = width === 0 ? 0 : Math.max(0, width - [...text].length - sign.length);
  if (flags.includes("-")) return sign + text + " ".repeat(room);
  return flags.includes("0") ? sign + "0".repeat(room) + text : " ".repeat(room) + sign + text;
}

function signOf(negative: boolean, { flags }: Spec): string {
  if (negative) return "-";
  if (flags.includes("+")) return "+";
  return flags.includes(" ") ? " " : "";
}

function formatInteger(value: bigint, spec: Spec): string | undefined {
  const { flags, precision, verb } = spec;
  if (verb === "c" || verb === "q") {
    const char = value >= 0n && value <= 0x10ffff ? String.fromCodePoint(Number(value)).toWellFormed() : "\ufffd";
    return pad(
      verb === "c"
        ? char
        : `'${quote(char, flags.includes("+")).slice(1, -1).replace('\\"', '"').replace("'", "\\'")}'`,
      spec,
    );
  }
  const [radix, prefix] = RADIXES[verb] ?? [];
  if (!radix) return undefined;
  if (precision === 0 && value === 0n) return " ".repeat(spec.width);
  const digits = (value < 0n ? -value : value).toString(radix);
  const sign = signOf(value < 0n, spec);
  // Zeros fill the width before the prefix is added.
  const fills = flags.includes("0") && !flags.includes("-");
  const padded = digits.padStart(precision ?? (fills ? spec.width - sign.length : 0), "0");
  const text = (flags.includes("#") && !(radix === 8 && padded.startsWith("0")) ? prefix : "") + padded;
  return pad(verb === "X" ? text.toUpperCase() : text, { ...spec, flags: flags.replaceAll("0", "") }, sign);
}

/** `%b` and `%x`: the mantissa and the power of two. */
function formatBits(size: number, { flags, verb }: Spec): string {
  const [bits = 0n] = new BigUint64Array(Float64Array.of(size).buffer);
  const [exponent, fraction] = [Number(bits >> 52n), BigInt.asUintN(52, bits)];
  const signed = (power: number, width: number): string =>
    `p${power < 0 ? "-" : "+"}${String(Math.abs(power)).padStart(width, "0")}`;
  if (verb === "b") return (exponent ? fraction + 2n ** 52n : fraction) + signed((exponent || 1) - 1075, 1);
  const hex = fraction
    .toString(16)
    .padStart(13, "0")
    .replace(/0+$/, "")
    .padEnd(flags.includes("#") && verb === "x" ? 4 : 0, "0");
  return `0x${exponent ? 1 : 0}${hex || flags.includes("#") ? "." : ""}${hex}${signed(size && (exponent || 1) - 1023, 2)}`;
}

function formatFloat(value: number, spec: Spec): string | undefined {
  const style = FLOAT_VERBS[spec.verb];
  if ("xX".includes(spec.verb) ? spec.precision !== undefined : spec.flags.includes("#") && spec.verb !== "v") {
    throw new RangeError(
      `a number with a fraction takes no ${"xX".includes(spec.verb) ? "precision" : "#"} in %${spec.verb}`,
    );
  }
  if (!style && !"bxX".includes(spec.verb)) return undefined;
  const text = style ? printFloat(Math.abs(value), style, spec.precision) : formatBits(Math.abs(value), spec);
  return pad(spec.verb < "a" ? text.toUpperCase() : text, spec, signOf(value < 0 || Object.is(value, -0), spec));
}

function formatString(value: string, spec: Spec): string | undefined {
  const { flags, precision, verb } = spec;
  if (verb === "x" || verb === "X") {
    const bytes = Array.from(Buffer.from(value).subarray(0, precision), (byte) => byte.toString(16).padStart(2, "0"));
    const prefix = bytes.length > 0 && flags.includes("#") ? "0x" : "";
    const hex = prefix + bytes.join(flags.includes(" ") ? ` ${prefix}` : "");
    return pad(verb === "X" ? hex.toUpperCase() : hex, spec);
  }
  const text = precision === undefined ? value : [...value].slice(0, precision).join("");
  if (verb === "q" && flags.includes("#") && !NEEDS_ESCAPES.test(text)) return pad(`\`${text}\``, spec);
  if (verb === "q") return pad(quote(text, flags.includes("+")), spec);
  if (verb === "v" && flags.includes("#")) return pad(quote(text), spec);
  return verb === "s" || verb === "v" ? pad(text, spec) : undefined;
}

function format(operand: Operand, spec: Spec): string {
  if (spec.verb === "T") return format(goType(operand), { ...spec, verb: "s" });
  let text: string | undefined;
  if (typeof operand === "string") text = formatString(operand, spec);
  else text = typeof operand === "number" ? formatFloat(operand, spec) : formatInteger(operand, spec);
  if (text !== undefined) return text;
  return `%!${spec.verb}(${goType(operand)}=${format(operand, { ...spec, verb: typeof operand === "string" ? "s" : "v" })})`;
}

export const sprintf: Builtin = ([template, values]) => {
  if (!Array.isArray(values)) throw wrongType(values, "an array");
  const operands = values.map(operandOf);
  let next = 0;
  let reordered = false;
  const text = asString(template).replace(
    DIRECTIVE,
    (_all, flags: string, width: string, places: string | undefined, index: string | undefined, verb: string) => {
      if (verb === "") return "%!(NOVERB)";
      reordered ||= index !== undefined;
      if (verb === "%") return "%";
      const precision = places === undefined ? undefined : Number(places);
      if (verb === "*" || Math.max(Number(width), precision ?? 0) > MAX_WIDTH) {
        throw new RangeError(`a width or precision must be written out, and at most ${MAX_WIDTH}`);
      }
      if (index !== undefined) {
        if (operands[Number(index) - 1] === undefined) return `%!${verb}(BADINDEX)`;
        next = Number(index) - 1;
      }
      const operand = operands[next];
      if (operand === undefined) return `%!${verb}(MISSING)`;
      next++;
      return format(operand, {
        flags: verb === "v" ? flags.replaceAll("+", "") : flags,
        width: Number(width),
        precision,
        verb,
      });
    },
  );
  if (reordered || next >= operands.length) return text;
  const extra = operands.slice(next).map((operand) => `${goType(operand)}=${format(operand, PLAIN)}`);
  return `${text}%!(EXTRA ${extra.join(", ")})`;
};
