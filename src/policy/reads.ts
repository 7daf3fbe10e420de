// Which facts a bundle's rules can read. A wrong "no" would silence a rule, so every doubt is a "yes".

import { type FactName, Facts } from "./input.ts";

const FACT_NAMES = Object.keys(Facts.properties) as FactName[];

const TEMPLATE_STRING_OR_COMMENT = /(\$"(?:\{[^}]*\}|\\.|[^"\\])*"|\$`[^`]*`)|"(?:\\.|[^"\\])*"|`[^`]*`|#.*/g;
const BASE = /^package countersign\.base$/m;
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

export function factsRead(wasm: Buffer, sources: string[], entrypoints: string[]): ReadonlySet<FactName> {
  // OPA cuts each entrypoint's rule out of the sources that it packs, and only the base's is known without them.
  const allSeen = entrypoints.length === 1 && sources.some((source) => BASE.test(source));
  if (!allSeen || sources.some(usesWholeInput)) return new Set(FACT_NAMES);
  // The compiler keeps only what the entrypoint reaches, and stores each name there between NULs.
  return new Set(FACT_NAMES.filter((name) => wasm.includes(`\0${name}\0`)));
}
