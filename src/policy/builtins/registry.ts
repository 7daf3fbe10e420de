// Lists the supported built-ins: those compiled into the WASM, those that the gateway supplies, and the corrections
// that answer or fail first where either kind would differ from `opa eval`.

import { ARITHMETIC } from "./arithmetic.ts";
import { CIDR } from "./cidr.ts";
import { COLLECTIONS, POINTERS, subset } from "./collections.ts";
import { ENCODINGS, URLQUERY } from "./encodings.ts";
import { globMatch } from "./glob.ts";
import { LIMITS } from "./limits.ts";
import { REGEX, REGEX_CORRECTIONS } from "./regex.ts";
import { sprintf } from "./sprintf.ts";
import { SEMVER, STRING_CORRECTIONS, STRINGS } from "./strings.ts";
import { TIME } from "./time.ts";
import { UNITS } from "./units.ts";
import { asString, type Builtin, type Correction } from "./value.ts";
import { yamlUnmarshal } from "./yaml.ts";

export const CORRECTIONS: ReadonlyMap<string, Correction> = new Map(
  Object.entries({
    "glob.match": globMatch,
    ...ARITHMETIC,
    ...CIDR,
    ...COLLECTIONS,
    ...ENCODINGS,
    ...LIMITS,
    ...POINTERS,
    ...REGEX_CORRECTIONS,
    ...STRING_CORRECTIONS,
  }),
);

/** Its note is only for OPA's own tracer. */
const trace: Builtin = ([note]) => {
  asString(note);
  return true;
};

export const HOST_BUILTINS: ReadonlyMap<string, Builtin> = new Map(
  Object.entries({
    sprintf,
    trace,
    "object.subset": subset,
    "yaml.unmarshal": yamlUnmarshal,
    ...REGEX,
    ...SEMVER,
    ...STRINGS,
    ...TIME,
    ...UNITS,
    ...URLQUERY,
  }),
);

/** The prefix of a C function, then the rest of each name. After a colon comes its name in Rego, if that differs. */
const FUNCTIONS: Record<string, string> = {
  opa_agg_: "count max min product sort sum",
  opa_arith_: "abs ceil divide:div floor minus multiply:mul plus rem round",
  opa_array_: "concat:array.concat flatten:array.flatten reverse:array.reverse slice:array.slice",
  opa_base64_: `decode:base64.decode encode:base64.encode is_valid:base64.is_valid url_decode:base64url.decode
    url_encode:base64url.encode`,
  opa_bits_: "and:bits.and negate:bits.negate or:bits.or shiftleft:bits.lsh shiftright:bits.rsh xor:bits.xor",
  opa_cidr_: "contains:net.cidr_contains intersects:net.cidr_intersects",
  opa_cmp_: "eq:equal gt gte lt lte neq",
  opa_json_: "is_valid:json.is_valid marshal:json.marshal unmarshal:json.unmarshal",
  opa_regex_: "find_all_string_submatch:regex.find_all_string_submatch_n is_valid:regex.is_valid match:regex.match",
  opa_strings_: `concat contains endswith format_int indexof lower replace replace_n:strings.replace_n
    reverse:strings.reverse split startswith substring trim trim_left trim_prefix trim_right trim_space trim_suffix upper`,
  opa_types_: "is_array is_boolean is_null is_number is_object is_set is_string name:type_name",
  opa_: `glob_match:glob.match numbers_range:numbers.range set_intersection:and set_union:or sets_intersection:intersection
    sets_union:union template_string:internal.template_string to_number value_transitive_closure:walk`,
  builtin_: `graph_reachable:graph.reachable json_filter:json.filter json_remove:json.remove member:internal.member_2
    member3:internal.member_3`,
  builtin_object_: `filter:object.filter get:object.get keys:object.keys remove:object.remove union:object.union
    union_n:object.union_n`,
};

/** Each one's name in Rego, by the name of its function in the WASM. */
export const COMPILED_IN: ReadonlyMap<string, string> = new Map(
  Object.entries(FUNCTIONS).flatMap(([prefix, names]) =>
    names.split(/\s+/).map((entry) => {
      const [rest = "", name = rest] = entry.split(":");
      return [prefix + rest, name] as const;
    }),
  ),
);

/** OPA's compiler resolves these, so the WASM has no call of them. */
const RESOLVED = ["assign", "eq", "internal.print", "print", "rego.metadata.chain", "rego.metadata.rule"];

export const NATIVE_BUILTINS: readonly string[] = [...COMPILED_IN.values(), ...RESOLVED].sort();
