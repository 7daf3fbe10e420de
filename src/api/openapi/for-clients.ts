// Rewords the OpenAPI document so that generators make a usable client of it, and back again for validators.

import { KindGuard } from "@sinclair/typebox";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { GroupedRoute } from "../route.ts";
import { documentOf, mapInner, type OpenApi, type Operation } from "./document.ts";
import { PROVIDER_FIELDS } from "./provider-fields.ts";

const STREAM = "text/event-stream";
const ABOUT =
  "A default is given as `x-default`. Where a route answers with JSON or with a stream, `x-stream` describes the stream. " +
  "A schema with `x-enforced` gives the provider's fields in their usual form, and the gateway promises only that part.";

type Change<T> = (given: T, name: string) => T;
type Response = Operation["responses"][string] & { "x-stream"?: JsonObject };

const mapValues = <T>(record: Record<string, T>, change: Change<T>): Record<string, T> =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));

function reworded(document: OpenApi, schema: Change<JsonObject>, response: Change<Response>): OpenApi {
  const operation: Change<Operation> = (given) => ({ ...given, responses: mapValues(given.responses, response) });
  return {
    ...document,
    paths: mapValues(document.paths, (path) => mapValues(path, operation)),
    components: { ...document.components, schemas: mapValues(document.components.schemas, schema) },
  };
}

const renamed = (schema: JsonObject, from: string, to: string): JsonObject =>
  Object.fromEntries(Object.entries(schema).map(([keyword, value]) => [keyword === from ? to : keyword, value]));

/** Generators take a field with a `default` for a required one, and an object for closed unless it says otherwise. */
function explicit(given: JsonObject): JsonObject {
  const schema = renamed(mapInner(given, explicit), "default", "x-default");
  return schema.type === "object" ? { ...schema, additionalProperties: schema.additionalProperties ?? true } : schema;
}

function implicit(given: JsonObject): JsonObject {
  const schema = renamed(mapInner(given, implicit), "x-default", "default");
  if (schema.additionalProperties === true) delete schema.additionalProperties;
  return schema;
}

function withProviderFields(schema: JsonObject, name: string): JsonObject {
  const fields = PROVIDER_FIELDS[name];
  if (!fields) return explicit(schema);
  const usual = Object.keys(fields).filter((field) => !KindGuard.IsOptional(fields[field] as never));
  const required = [...new Set([...((schema.required as string[]) ?? []), ...usual])];
  const properties = { ...(schema.properties as JsonObject), ...fields };
  return { ...explicit({ ...schema, properties, required }), "x-enforced": schema };
}

export function clientDocument(routes: readonly GroupedRoute[]): OpenApi {
  const document = documentOf(routes);
  const info = document.info as JsonObject;
  const described = { ...document, info: { ...info, description: `${info.description} ${ABOUT}` } };
  // With both under `content`, every reply would be typed as an object or a string.
  return reworded(described, withProviderFields, (response) => {
    const { [STREAM]: stream, ...others } = response.content ?? {};
    return stream && Object.keys(others).length > 0 ? { ...response, content: others, "x-stream": stream } : response;
  });
}

/** What the gateway validates and promises, in standard keywords. */
export function asEnforced(document: OpenApi): OpenApi {
  return reworded(
    document,
    (schema) => (isObject(schema["x-enforced"]) ? schema["x-enforced"] : implicit(schema)),
    ({ "x-stream": stream, ...response }) =>
      stream ? { ...response, content: { ...response.content, [STREAM]: stream as never } } : response,
  );
}
