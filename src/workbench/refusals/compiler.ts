// What OPA's own compiler refuses, given the closed input and only the built-ins that the gateway has.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { invalidBundle } from "../../policy/archive.ts";
import { HOST_BUILTINS, NATIVE_BUILTINS } from "../../policy/builtins/registry.ts";
import { PolicyInput } from "../../policy/input.ts";
import type { Refusal } from "../refusal.ts";
import type { Stage } from "../stage.ts";

interface CompilerError {
  message: string;
  location?: { file: string; row: number };
  details?: { oneOf?: string[] };
}

/** A type, as OPA declares it. */
export interface DeclaredType {
  type: string;
  of?: DeclaredType | DeclaredType[];
}

export interface BuiltinDeclaration {
  name: string;
  infix?: string;
  decl: { args?: DeclaredType[]; result?: DeclaredType };
}

interface Capabilities {
  builtins: BuiltinDeclaration[];
  features?: string[];
}

const CAPABILITIES = ".capabilities.json";
const SCHEMA = ".input.json";

export async function capabilitiesOf(stage: Stage): Promise<Capabilities> {
  const { ok, stdout } = await stage.opa(["capabilities", "--current"]);
  const all: Capabilities | undefined = ok ? JSON.parse(stdout) : undefined;
  if (!all?.features?.includes("rego_v1")) throw invalidBundle("The opa on PATH is too old; install OPA 1.0 or later.");
  return all;
}

/** Writes the two files that `opa check` is given, and lists the built-ins left out. */
async function restrict(stage: Stage, all: Capabilities): Promise<Set<string>> {
  const has = ({ name }: { name: string }): boolean => HOST_BUILTINS.has(name) || NATIVE_BUILTINS.includes(name);
  await writeFile(join(stage.root, CAPABILITIES), JSON.stringify({ ...all, builtins: all.builtins.filter(has) }));
  await writeFile(join(stage.root, SCHEMA), JSON.stringify(PolicyInput));
  return new Set(all.builtins.filter((builtin) => !has(builtin)).map(({ name }) => name));
}

function explain({ message, details }: CompilerError, lacking: Set<string>): string {
  const name = message.replace(/^undefined function /, "");
  if (lacking.has(name)) return `the gateway lacks the built-in ${name}; docs/built-ins.md lists those it has`;
  if (message === "match error") return "match error: values of these two types are never equal";
  return details?.oneOf?.length ? `${message}; the fields there are ${details.oneOf.join(", ")}` : message;
}

export async function compilerRefusals(stage: Stage, capabilities: Capabilities): Promise<Refusal[]> {
  const lacking = await restrict(stage, capabilities);
  const limits = ["--capabilities", CAPABILITIES, "--schema", SCHEMA, "--max-errors", "100"];
  const { ok, stderr } = await stage.opa(["check", "-f", "json", ...limits, ...stage.modules.map(({ name }) => name)]);
  if (ok) return [];
  if (!stderr.startsWith("{")) throw invalidBundle(stage.restorePaths(stderr).trim());
  return (JSON.parse(stderr).errors as CompilerError[]).map((error) => ({
    file: stage.restorePaths(error.location?.file ?? "opa"),
    line: error.location?.row,
    message: stage.restorePaths(explain(error, lacking)),
  }));
}
