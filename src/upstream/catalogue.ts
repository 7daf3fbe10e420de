// The list of models that callers may name.

import { type Static, Type } from "@sinclair/typebox";
import { notFound } from "../base/errors.ts";
import { isText } from "../base/json/lenient.ts";
import { isObject } from "../base/json/value.ts";
import { parseErrorBody, upstreamFailed } from "./failure.ts";
import type { Outgoing, Provider } from "./provider.ts";

export const Model = Type.Object({
  id: Type.String(),
  object: Type.Literal("model"),
  created: Type.Number(),
  owned_by: Type.String(),
});
export type Model = Static<typeof Model>;

export const ModelList = Type.Object({ object: Type.Literal("list"), data: Type.Array(Model) });
export type ModelList = Static<typeof ModelList>;

export type ListingOptions = Pick<Outgoing, "protocol" | "headers">;

const LISTING_SECONDS = 10;
/** No part of it can be read as a step up the provider's paths, even by a server that decodes it first. */
const MODEL_NAME = /^[\w@][\w.:@+-]*(\/\w[\w.:@+-]*)*$/;

export function modelEntry(id: string, owner: string): Model {
  return { id, object: "model", created: 0, owned_by: owner };
}

async function read(provider: Provider, path: string, options: ListingOptions): Promise<unknown> {
  const timeout = new AbortController();
  const { signal } = timeout;
  const seconds = Math.min(LISTING_SECONDS, provider.limits.completion_seconds);
  const timer = setTimeout(() => timeout.abort(upstreamFailed(`listed no models in ${seconds} s`)), seconds * 1000);
  try {
    const response = await provider.send({ ...options, path, signal });
    return parseErrorBody(await provider.text(response.body, signal));
  } finally {
    clearTimeout(timer);
  }
}

const entriesIn = (listed: unknown[], { name }: Provider): Model[] =>
  listed.flatMap((model) => (isObject(model) && isText(model.id) ? [{ ...modelEntry(model.id, name), ...model }] : []));

export async function modelsOf(provider: Provider, options: ListingOptions = {}): Promise<Model[]> {
  const body = await read(provider, "/models", options);
  const listed = isObject(body) ? body.data : body;
  if (!Array.isArray(listed)) throw upstreamFailed("answered 200 with no list of models");
  return entriesIn(listed, provider);
}

export async function modelOf(provider: Provider, name: string, options: ListingOptions): Promise<Model> {
  if (!MODEL_NAME.test(name)) throw notFound("model", name);
  const [model] = entriesIn([await read(provider, `/models/${encodeURIComponent(name)}`, options)], provider);
  if (!model) throw upstreamFailed("answered 200 with no model");
  return model;
}
