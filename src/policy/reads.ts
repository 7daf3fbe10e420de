// Which facts a bundle's rules can read. A wrong "no" would silence a rule, so every doubt is a "yes".

import { type FactName, Facts } from "./input.ts";

const FACT_NAMES = Object.keys(Facts.properties) as FactName[];

const TEMPLATE_STRING_OR_COMMENT = /(\$"(?:\{[^}]*\}|\\.|[^"\\])*"|\$`[^`]*`)|"(?:\\.|[^"\\])*"|`[^`]*`|#.*/g;
const INPUT = /(?<![\w.])input\b/;
/** Uses of `input` that name a field, or replace it. */
const NAMED_USE = /\binput(?:\.\w|\[""\])|\bobject\.get\(\s*input\s*,\s*\[?\s*""|\bwith\s+input\b/g;

/** As in `walk(input)` or `input[key]`, which reach a fact without spelling its name. */
function usesWholeInput(source: string): boolean {
  const code = source.replace(
    TEMPLATE_STRING_OR_COMMENT,
    (text, template?: string) => template ?? (text.startsWith("#") ? "" : '""'),
  );
  return INPUT.test(code.replace(NAMED_USE, ""));
}

/** The compiler keeps only what the entrypoint reaches, and stores each name there between NULs. */
export function factsRead(wasm: Buffer, sources: string[]): ReadonlySet<FactName> {
  if (sources.length === 0 || sources.some(usesWholeInput)) return new Set(FACT_NAMES);
  return new Set(FACT_NAMES.filter((name) => wasm.includes(`\0${name}\0`)));
}
