// The OpenAPI document, made from the routes that the server mounts.

import type { TSchema } from "@sinclair/typebox";
import type { JsonObject } from "../../base/json/value.ts";
import { isObject } from "../../base/json/value.ts";
import { VERSION } from "../../base/package.ts";
import type { GroupedRoute, Route } from "../route.ts";
import { NAMED } from "./names.ts";

export const COMPONENTS = "#/components/schemas/";

const ONE = ["items", "additionalProperties", "propertyNames", "not", "if", "then", "else"];
const LIST = ["anyOf", "oneOf", "allOf"];

/** A copy of the schema, with `change` applied to the schemas directly inside it. */
export function mapInner(schema: JsonObject, change: (inner: JsonObject) => JsonObject): JsonObject {
  const mapped = ([keyword, value]: [string, unknown]): [string, unknown] => {
    if (LIST.includes(keyword)) return [keyword, (value as JsonObject[]).map(change)];
    if (ONE.includes(keyword) && isObject(value)) return [keyword, change(value)];
    if (keyword !== "properties") return [keyword, value];
    const members = Object.entries(value as Record<string, JsonObject>);
    return [keyword, Object.fromEntries(members.map(([name, inner]) => [name, change(inner)]))];
  };
  return Object.fromEntries(Object.entries(schema).map(mapped));
}

/** A field with a default is filled in before its shape is checked, so a sender may leave it out. */
export function requiredOf({ required = [], properties }: TSchema | JsonObject): string[] {
  return (required as string[]).filter((name) => (properties as TSchema)?.[name]?.default === undefined);
}

export class Components {
  /** By the shape's text, since TypeBox copies a shape to make it optional. */
  readonly #names = new Map<string, string>();

  constructor(named: Record<string, TSchema>) {
    for (const [name, shape] of Object.entries(named)) this.named(shape, name);
  }

  /** A reference to the shape, which gets this name unless it has one. */
  named(shape: TSchema, name: string): JsonObject {
    const text = JSON.stringify(shape);
    if (!this.#names.has(text)) this.#names.set(text, name);
    return this.schemaOf(shape);
  }

  schemaOf(shape: JsonObject): JsonObject {
    const name = this.#names.get(JSON.stringify(shape));
    return name ? { $ref: COMPONENTS + name } : this.#spelledOut(shape);
  }

  get schemas(): Record<string, JsonObject> {
    const sorted = [...this.#names].sort(([, first], [, second]) => (first < second ? -1 : 1));
    return Object.fromEntries(sorted.map(([text, name]) => [name, this.#spelledOut(JSON.parse(text))]));
  }

  #spelledOut(shape: JsonObject): JsonObject {
    const { expected: _wording, required: _all, ...schema } = mapInner(shape, (inner) => this.schemaOf(inner));
    const required = requiredOf(shape);
    return required.length > 0 ? { ...schema, required } : schema;
  }
}

/** OpenAPI 3.1 has no word for the parts of a stream, so `x-item-schema` gives the JSON of each event or line. */
export type Content = Record<string, { schema: JsonObject; "x-item-schema"?: JsonObject }>;

export interface Operation extends JsonObject {
  tags: string[];
  summary: string;
  "x-roles"?: readonly string[];
  responses: Record<string, { description?: string; content?: Content; $ref?: string }>;
}

export interface OpenApi extends JsonObject {
  paths: Record<string, Record<string, Operation>>;
  components: JsonObject & { schemas: Record<string, JsonObject> };
}

const ABOUT =
  "An OpenAI-compatible gateway that judges every tool call a model proposes. " +
  "In a request, an optional field that is null counts as absent. " +
  "For a stream, `x-item-schema` describes the JSON of each event or line.";

const PARAMETER = /:(\w+)/g;
const TEXT = { type: "string" };
const ERROR = { $ref: `${COMPONENTS}ErrorBody` };

const json = (schema: JsonObject): Content => ({ "application/json": { schema } });
const failureOf = (schema: JsonObject) => ({
  description: "A refusal or a failure, with a stable `code`.",
  content: json(schema),
});
const capital = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

/** `GET /v1/keys/:id` is `getKeysById`. */
function operationIdOf({ method, path }: Route): string {
  const words = path.replace(/^\/v1\//, "").replace(/:(\w+)$/, "by/$1");
  return method.toLowerCase() + words.replace(PARAMETER, "").split(/[\W_]/).map(capital).join("");
}

function parametersOf({ path, query, headers = {} }: Route, components: Components): JsonObject[] {
  const fields = Object.entries<TSchema>(query?.properties ?? {});
  const required = requiredOf(query ?? {});
  return [
    ...Array.from(path.matchAll(PARAMETER), ([, name]) => ({ name, in: "path", required: true, schema: TEXT })),
    ...fields.map(([name, { description, ...shape }]) => {
      return { name, in: "query", description, required: required.includes(name), schema: components.schemaOf(shape) };
    }),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: "header", description, schema: TEXT })),
  ];
}

function contentOf({ answers, events, errors, media }: Route, name: string, components: Components): Content {
  const content = answers ? json(components.named(answers, `${name}Reply`)) : {};
  if (events) {
    const item = { anyOf: [components.named(events, `${name}Event`), errors ? components.schemaOf(errors) : ERROR] };
    content["text/event-stream"] = { schema: TEXT, "x-item-schema": item };
  }
  if (media) {
    content[media.type] = { schema: TEXT, "x-item-schema": media.line && components.named(media.line, `${name}Line`) };
  }
  return content;
}

function accessOf({ roles, optionalKey }: Route): JsonObject {
  if (roles === "open") return { description: "Needs no key.", security: [] };
  const exception = optionalKey ? " Needs no key under `auth: optional`." : "";
  return { description: `Roles: ${roles.join(", ")}.${exception}`, "x-roles": roles };
}

function operationOf(route: GroupedRoute, components: Components): Operation {
  const operationId = operationIdOf(route);
  const body = route.body ?? route.contract;
  const content = contentOf(route, capital(operationId), components);
  return {
    operationId,
    tags: [route.group],
    summary: route.summary,
    ...accessOf(route),
    parameters: parametersOf(route, components),
    requestBody: body && {
      required: requiredOf(body).length > 0,
      content: json(components.named(body, `${capital(operationId)}Request`)),
    },
    responses: {
      ...(Object.keys(content).length > 0 && { [route.status ?? 200]: { description: "Success.", content } }),
      ...(route.accepts && { 202: { description: route.accepts } }),
      ...(route.noContent && { 204: { description: route.noContent } }),
      default: route.errors ? failureOf(components.schemaOf(route.errors)) : { $ref: "#/components/responses/Error" },
    },
  };
}

const WEBHOOK = {
  summary: "A hold changed",
  description: "Sent at least once to each of the `webhooks` in the settings, signed as Standard Webhooks describes.",
  security: [],
  parameters: ["id", "timestamp", "signature"].map((part) => {
    return { name: `webhook-${part}`, in: "header", required: true, schema: TEXT };
  }),
  requestBody: { required: true, content: json({ $ref: `${COMPONENTS}ApprovalEvent` }) },
  responses: { "2XX": { description: "Received. After any other answer the event is sent again." } },
};

export function documentOf(routes: readonly GroupedRoute[]): OpenApi {
  const components = new Components(NAMED);
  const paths: OpenApi["paths"] = {};
  for (const route of routes) {
    const path = route.path.replace(PARAMETER, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route, components) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Countersign", version: VERSION, description: ABOUT },
    security: [{ key: [] }],
    tags: [...new Set(routes.map(({ group }) => group))].map((name) => ({ name })),
    paths,
    webhooks: { approval: { post: WEBHOOK } },
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
      responses: { Error: failureOf(ERROR) },
      schemas: components.schemas,
    },
  };
}
