// The list of models that callers may name.

import { type Static, Type } from "@sinclair/typebox";
import { isText } from "../base/json/lenient.ts";
import { isObject } from "../base/json/value.ts";
import { parseErrorBody, upstreamFailed } from "./failure.ts";
import type { Provider } from "./provider.ts";

const Model = Type.Object({
  id: Type.String(),
  object: Type.Literal("model"),
  created: Type.Number(),
  owned_by: Type.String(),
});
export type Model = Static<typeof Model>;

export const ModelList = Type.Object({ object: Type.Literal("list"), data: Type.Array(Model) });
export type ModelList = Static<typeof ModelList>;

const LISTING_SECONDS = 10;

export function modelEntry(id: string, owner: string): Model {
  return { id, object: "model", created: 0, owned_by: owner };
}

export async function modelsOf(provider: Provider): Promise<Model[]> {
  const timeout = new AbortController();
  const { signal } = timeout;
  const seconds = Math.min(LISTING_SECONDS, provider.limits.completion_seconds);
  const timer = setTimeout(() => timeout.abort(upstreamFailed(`listed no models in ${seconds} s`)), seconds * 1000);
  try {
    const response = await provider.send({ path: "/models", signal });
    const body = parseErrorBody(await provider.text(response.body, signal));
    const listed = isObject(body) ? body.data : body;
    if (!Array.isArray(listed)) throw upstreamFailed("answered 200 with no list of models");
    return listed.flatMap((model) =>
      isObject(model) && isText(model.id) ? [{ ...modelEntry(model.id, provider.name), ...model }] : [],
    );
  } finally {
    clearTimeout(timer);
  }
}
