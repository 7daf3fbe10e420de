// Operands on which the gateway's own built-ins are not known to answer as OPA's do. They fail instead.

import { textOf } from "./encodings.ts";
import { hasNewerCharacter, printAsOpa } from "./print.ts";
import { sprintf } from "./sprintf.ts";
import { SEMVER } from "./strings.ts";
import { parseUnitsAsOpa, UNITS } from "./units.ts";
import {
  asInt64,
  asIntegerLiteral,
  asString,
  type Correction,
  type Operands,
  replacedBy,
  typeOf,
  UNCORRECTED,
  type Value,
} from "./value.ts";

/** OPA also takes leading zeros, long numbers and empty parts, and which of them depends on its version. */
const NEARLY_A_VERSION = /^v?\d+\.\d+\.\d+([-+]|$)/;
/** Node also takes offsets, small letters and abbreviations such as `PST`. */
const ZONE = /^(GMT|[CEMW]ET|[EHM]ST|(EST5E|CST6C|MST7M|PST8P)DT|[A-Z][A-Za-z]+(\/[A-Z][\w+-]*)+)$/;
const UNKNOWN_VERB = /%[-+# \d.[\]]*[OU]/;
const QUOTING_VERB = /%[-+# \d.[\]]*(q|#[-+# \d.[\]]*v)/;

const checked =
  (check: (operands: Operands) => unknown): Correction =>
  (operands) => {
    check(operands);
    return UNCORRECTED;
  };

const zoned = checked((operands) => {
  const moments = operands.all().map((operand) => (Array.isArray(operand) ? operand : [operand]));
  const zones = moments.map(([, zone = ""]) => asString(zone)).filter((zone) => zone !== "" && zone !== "UTC");
  if (zones.includes("Local")) throw new RangeError("the zone Local depends on the machine; name a zone");
  if (!zones.every((zone) => ZONE.test(zone))) throw new RangeError("a zone must be UTC, or a name like Europe/Berlin");
  // `time.diff` reads both of its times in the zone of the first.
  if (zones.length > 0 && moments.some(([ns]) => asInt64(ns) < 0n)) {
    throw new RangeError("time zone databases differ on times before 1970");
  }
});

const decodable = checked((operands) => {
  for (const [run] of asString(operands.at(0)).matchAll(/(%[0-9a-f]{2})+/gi)) {
    textOf(Buffer.from(run.replaceAll("%", ""), "hex"));
  }
});

const noClock = (): number => 0;

export const LIMITS: Record<string, Correction> = {
  "time.clock": zoned,
  "time.date": zoned,
  "time.diff": zoned,
  "time.format": zoned,
  "time.weekday": zoned,
  "time.add_date": checked((operands) => operands.all().slice(1).map(asIntegerLiteral)),
  "regex.find_n": checked((operands) => asIntegerLiteral(operands.at(2))),
  "urlquery.decode": decodable,
  "urlquery.decode_object": decodable,
  "units.parse": replacedBy(parseUnitsAsOpa),
  "units.parse_bytes": checked((operands) => asInt64(UNITS["units.parse_bytes"]?.(operands.all(), noClock) as Value)),
  "semver.is_valid": checked((operands) => {
    const text = operands.at(0);
    if (typeof text === "string" && NEARLY_A_VERSION.test(text) && !SEMVER["semver.is_valid"]?.([text], noClock)) {
      throw new SyntaxError("the text is a version only to some parsers");
    }
  }),
  sprintf: (operands) => {
    const [template, values] = operands.all();
    if (!Array.isArray(values)) return UNCORRECTED;
    const directives = asString(template).replaceAll("%%", "");
    if (UNKNOWN_VERB.test(directives) && values.some((value) => typeOf(value) === "number")) {
      throw new RangeError("%O and %U are not supported");
    }
    const printed = values.map((value) => (/^(array|object|set)$/.test(typeOf(value)) ? printAsOpa(value) : value));
    const text = sprintf([asString(template), printed], noClock) as string;
    if (QUOTING_VERB.test(directives) && hasNewerCharacter(text)) {
      throw new RangeError("%q and %#v are not supported on characters newer than Unicode 15.0");
    }
    return text;
  },
};
