// Decides where a request goes, and where it may go if that fails.

import { CountersignError } from "../base/errors.ts";
import { mostSpecificKeys } from "../base/glob.ts";
import { defaultUpstream, type Models, type Upstreams } from "../base/settings/upstreams.ts";

export interface ModelRoute {
  upstream: string;
  model: string;
}

export interface Plan {
  requested: string;
  strictModel: boolean;
  route: ModelRoute;
  fallbacks: (ModelRoute & { supports: string[] })[];
}

export interface Fallbacks {
  /** Those that can honour the whole request, in order. */
  usable: ModelRoute[];
  /** Those that cannot, and what each lacks. */
  skipped: (ModelRoute & { lacks: string[] })[];
  /** A fallback that `strict_model` ruled out. */
  forbidden: ModelRoute | undefined;
}

export function substitution(requested: string, { model }: ModelRoute, how: string): CountersignError {
  const message = `strict_model is set, and ${JSON.stringify(requested)} ${how} ${JSON.stringify(model)}. Ask for that model, or leave out strict_model.`;
  return new CountersignError("model_substitution", message, {
    param: "model",
    details: [{ pointer: "/model", message }],
  });
}

function notConfigured(upstreams: Upstreams, requested: string): CountersignError {
  return new CountersignError(
    "upstream_not_configured",
    Object.keys(upstreams).length === 0
      ? "No upstream is set. Set COUNTERSIGN_UPSTREAM_URL (with its /v1) and COUNTERSIGN_UPSTREAM_KEY, or upstreams.default in the settings file."
      : `No upstream takes the model ${JSON.stringify(requested)}. Add it to models, or set upstreams.default (COUNTERSIGN_UPSTREAM_URL).`,
  );
}

export function planFor(
  { upstreams, models }: { upstreams: Upstreams; models: Models },
  requested: string,
  strictModel: boolean,
): Plan {
  const entry = mostSpecificKeys(models, requested).map((key) => models[key])[0];
  const routeTo = ({
    upstream = defaultUpstream(upstreams),
    model = requested,
  }: Partial<ModelRoute> = {}): ModelRoute => {
    if (upstream === undefined) throw notConfigured(upstreams, requested);
    return { upstream, model };
  };

  const route = routeTo(entry);
  if (strictModel && route.model !== requested) throw substitution(requested, route, "is an alias of");
  const fallbacks = (entry?.fallbacks ?? []).map((each) => ({ ...routeTo(each), supports: each.supports }));
  return { requested, strictModel, route, fallbacks };
}

export function fallbacksFor({ requested, strictModel, fallbacks }: Plan, needs: string[]): Fallbacks {
  const sorted: Fallbacks = { usable: [], skipped: [], forbidden: undefined };
  for (const { supports, ...route } of fallbacks) {
    const lacks = needs.filter((need) => !supports.includes(need));
    if (lacks.length > 0) sorted.skipped.push({ ...route, lacks });
    else if (strictModel && route.model !== requested) sorted.forbidden ??= route;
    else sorted.usable.push(route);
  }
  return sorted;
}
