// The files that are made from the gateway's shapes, by their path in the package.

import { readdirSync } from "node:fs";
import type { OpenApi } from "../../src/api/openapi/document.ts";
import { COMPONENTS, mapInner } from "../../src/api/openapi/document.ts";
import { asEnforced } from "../../src/api/openapi/for-clients.ts";
import type { JsonObject } from "../../src/base/json/value.ts";
import { packagePath } from "../../src/base/package.ts";
import { referenceOf } from "./reference.ts";

/** No route carries these, or not as JSON. */
const OFF_ROUTE = ["Settings", "PolicyInput", "ReceiptClaims", "LedgerClaims", "GrantClaims", "CheckpointClaims"];
/** The forms that the body of one route can take. */
const ASSESS_FORMS = ["AssessRequest", "ResponsesAssessRequest", "MessagesAssessRequest"];
const VARIABLE = { type: "string", pattern: "\\$\\{\\w+\\}" };

const jsonText = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
const fileOf = (name: string): string => `schemas/${name.replace(/(?<=.)[A-Z]/g, "-$&").toLowerCase()}.json`;
const namesIn = (value: unknown): string[] => JSON.stringify(value).match(/(?<="#\/components\/schemas\/)\w+/g) ?? [];

/** The settings are checked after `${NAME}` is replaced, and an editor checks the file before. */
function withVariables(schema: JsonObject): JsonObject {
  const { description, default: initial, ...rest } = schema;
  const strict = rest.pattern || rest.enum || ["integer", "number", "boolean"].includes(rest.type as string);
  return strict ? { description, default: initial, anyOf: [rest, VARIABLE] } : mapInner(schema, withVariables);
}

/** With every schema that it refers to, so that the file works alone. */
function standalone(title: string, schemas: Record<string, JsonObject>): string {
  const used = new Set([title]);
  for (const name of used) for (const inner of namesIn(schemas[name])) used.add(inner);
  const adapt = title === "Settings" ? withVariables : (schema: JsonObject) => schema;
  const [own, ...others] = [...used].map((name) => [name, adapt(schemas[name] ?? {})] as const);
  const $defs = others.length > 0 ? Object.fromEntries(others) : undefined;
  const schema = { $schema: "https://json-schema.org/draft/2020-12/schema", title, ...own?.[1], $defs };
  return jsonText(schema).replaceAll(COMPONENTS, "#/$defs/");
}

export function publishedFiles(served: OpenApi): Map<string, string> {
  const document = asEnforced(served);
  const names = new Set([...namesIn(document.paths), ...OFF_ROUTE, ...ASSESS_FORMS]);
  return new Map([
    ["docs/reference.md", referenceOf(document)],
    ["schemas/openapi.json", jsonText(served)],
    ...[...names].map((name) => [fileOf(name), standalone(name, document.components.schemas)] as const),
  ]);
}

/** Schemas on disk that nothing makes any more. */
export function leftOver(files: ReadonlyMap<string, string>): string[] {
  const present = readdirSync(packagePath("schemas")).map((name) => `schemas/${name}`);
  return present.filter((path) => path.endsWith(".json") && !files.has(path));
}
