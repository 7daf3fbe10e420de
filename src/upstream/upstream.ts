// The gateway's one way to a model: providers, aliases and fallback.

import type { OpenAI } from "openai";
import { CountersignError } from "../base/errors.ts";
import { isGlob } from "../base/glob.ts";
import type { HttpReply } from "../base/http/decode.ts";
import type { Log } from "../base/log.ts";
import type { Meters } from "../base/meters.ts";
import type { ModelProtocol, ModelReply } from "../base/protocol.ts";
import type { Settings } from "../base/settings/settings.ts";
import { defaultUpstream } from "../base/settings/upstreams.ts";
import { type ListingOptions, type Model, type ModelList, modelEntry, modelOf, modelsOf } from "./catalogue.ts";
import { clientFor } from "./client.ts";
import { passedHeaders } from "./failure.ts";
import { fallbacksFor, type ModelRoute, type Plan, planFor, substitution } from "./plan.ts";
import { Provider } from "./provider.ts";
import { openStream, type UpstreamStream } from "./relay.ts";
import { type Answer, type ReplySource, readAnswer, readPayload } from "./reply.ts";
import { ReplyWeight, type Reserve } from "./weight.ts";

export interface UpstreamCall {
  protocol: ModelProtocol;
  /** Default: the protocol's. */
  path?: string | undefined;
  headers?: Record<string, string> | undefined;
  /** What a fallback must support. */
  needs(): Set<string>;
  /** The JSON to send, naming that model. */
  bodyFor(model: string): string | Buffer;
  /** Is given those of a 200's headers that the caller should see. An error carries its own. */
  onHeaders?(headers: Record<string, string>): void;
  stream?: boolean;
  requestId?: string;
  traceparent?: string | undefined;
  signal: AbortSignal;
  reserve?: Reserve;
  turn?: () => Promise<void>;
}

type Routing = Pick<Settings, "upstreams" | "models" | "limits">;
type Read<T> = (response: HttpReply, source: ReplySource) => Promise<T>;

export class Upstream {
  readonly #settings: Routing;
  readonly #log: Log;
  readonly #meters: Meters | undefined;
  readonly #providers = new Map<string, Provider>();
  readonly #clients = new Map<string, Promise<OpenAI>>();

  constructor({ settings, log, meters }: { settings: Routing; log: Log; meters?: Meters }) {
    this.#meters = meters;
    this.#settings = settings;
    this.#log = log;
    for (const [name, upstream] of Object.entries(settings.upstreams)) {
      this.#providers.set(name, new Provider(name, upstream, settings.limits));
    }
  }

  /** Throws `upstream_not_configured` or `model_substitution`. */
  plan(model: string, strictModel = false): Plan {
    return planFor(this.#settings, model, strictModel);
  }

  complete(plan: Plan, call: UpstreamCall): Promise<Answer> {
    return this.#follow(plan, call, async ({ body }, source) =>
      readAnswer(await source.provider.text(body, call.signal, source.weight), source),
    );
  }

  /** Resolves once a provider has answered 200. Pass the result to `relay`, or abort the call. */
  stream(plan: Plan, call: UpstreamCall): Promise<UpstreamStream> {
    return this.#follow(plan, { ...call, stream: true }, (response, source) =>
      openStream(response, source, call.signal),
    );
  }

  /** The names in `models`, then those of the upstream that takes any other name. */
  async models(options: ListingOptions = {}): Promise<ModelList> {
    const { models } = this.#settings;
    const aliases = Object.keys(models).flatMap((name) => (isGlob(name) ? [] : modelEntry(name, "countersign")));
    const upstream = models["*"]?.upstream ?? defaultUpstream(this.#settings.upstreams);
    let own: Model[] = [];
    try {
      if (upstream !== undefined) own = await modelsOf(this.#provider(upstream), options);
    } catch (err) {
      if (aliases.length === 0) throw err;
      this.#log.warn({ upstream, err }, "upstream listed no models");
    }
    return { object: "list", data: [...aliases, ...own.filter(({ id }) => !Object.hasOwn(models, id))] };
  }

  /** A name in `models`, or the provider's entry for any other. */
  async model(name: string, options: ListingOptions): Promise<Model> {
    if (!isGlob(name) && Object.hasOwn(this.#settings.models, name)) return modelEntry(name, "countersign");
    const { upstream, model } = this.plan(name).route;
    return model === name ? modelOf(this.#provider(upstream), name, options) : modelEntry(name, "countersign");
  }

  /** Asks a route that returns no call. There is no fallback: another model's counts or vectors would be wrong. */
  passThrough({ requested, route }: Plan, call: UpstreamCall): Promise<ModelReply> {
    return this.#ask(requested, route, call, async ({ body }, { provider, weight }) => {
      const text = await provider.text(body, call.signal, weight);
      return { ...readPayload(text, provider, weight.scanned), text };
    });
  }

  /** A client for the gateway's own non-streaming calls, and the name to give it. It neither retries nor falls back. */
  async client(name: string): Promise<{ client: OpenAI; model: string }> {
    const { upstream, model } = this.plan(name).route;
    const client = this.#clients.get(upstream) ?? clientFor(this.#provider(upstream));
    this.#clients.set(upstream, client);
    return { client: await client, model };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#providers.values()].map((provider) => provider.close()));
  }

  #provider(name: string): Provider {
    return this.#providers.get(name) as Provider;
  }

  #follow<T>(plan: Plan, call: UpstreamCall, read: Read<T>): Promise<T> {
    return this.#ask(plan.requested, plan.route, call, read).catch((error) => this.#fallBack(plan, call, read, error));
  }

  /** If every route fails, the error is the first one's, since that is the model that was asked for. */
  async #fallBack<T>(plan: Plan, call: UpstreamCall, read: Read<T>, first: unknown): Promise<T> {
    const { requestId: request_id, signal } = call;
    const failed = ({ upstream }: ModelRoute, err: unknown): void => {
      const { reason } = signal;
      if (reason instanceof CountersignError && reason.code === "deadline_exceeded") {
        this.#meters?.upstreamFailed(upstream, reason.code);
      }
      if (reason) throw reason;
      // The gateway's own want of room is no failure of the provider's.
      if (err instanceof CountersignError && err.code === "overloaded") throw err;
      if (err instanceof CountersignError) this.#meters?.upstreamFailed(upstream, err.code);
      if (!(err instanceof CountersignError) || (err === first && err.code === "upstream_rejected")) throw err;
      this.#log.warn({ request_id, upstream, err }, "upstream failed");
    };
    failed(plan.route, first);
    const { usable, skipped, forbidden } = fallbacksFor(plan, [...call.needs()]);
    for (const { upstream, lacks } of skipped) {
      this.#log.warn(
        { request_id, upstream, lacks: lacks.join(" ").slice(0, 200) },
        "fallback skipped: not in its supports",
      );
    }
    for (const route of usable) {
      try {
        return await this.#ask(plan.requested, route, call, read);
      } catch (error) {
        failed(route, error);
      }
    }
    throw forbidden ? substitution(plan.requested, forbidden, "failed and would fall back to") : first;
  }

  async #ask<T>(requested: string, { upstream, model }: ModelRoute, call: UpstreamCall, read: Read<T>): Promise<T> {
    const { protocol, path = protocol.path, headers, traceparent, signal } = call;
    const provider = this.#provider(upstream);
    const weight = new ReplyWeight(call.reserve, call.turn);
    const response = await provider.send({
      path,
      headers,
      protocol,
      body: call.bodyFor(model),
      stream: call.stream,
      traceparent,
      signal,
      weight,
    });
    call.onHeaders?.(passedHeaders(response.headers, provider.redact));
    return read(response, { protocol, provider, requested, model, weight });
  }
}
