// The spans of a request, under the HTTP and GenAI conventions. None has a prompt, an argument or a reason's words.

import {
  type Attributes,
  type Context,
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { setGlobalErrorHandler, W3CTraceContextPropagator } from "@opentelemetry/core";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { FastifyReply } from "fastify";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { isObject } from "../../base/json/value.ts";
import type { Log } from "../../base/log.ts";
import { VERSION } from "../../base/package.ts";
import { shortened } from "../../base/text.ts";
import { VERDICTS } from "../../base/verdict.ts";
import type { RequestTrace } from "../../pipeline/context.ts";
import type { Answer } from "../../upstream/reply.ts";
import { type TraceHeaders, traceHeadersOf } from "./context.ts";

const MAX_NAME = 200;
const propagator = new W3CTraceContextPropagator();

const nameOf = (value: unknown): string | undefined =>
  typeof value === "string" ? shortened(value, MAX_NAME) : undefined;
const countOf = (value: unknown): number | undefined => (typeof value === "number" ? value : undefined);

function replyAttributes({ value: { id, model, usage } }: Answer): Attributes {
  const tokens = isObject(usage) ? usage : {};
  return {
    "gen_ai.response.id": nameOf(id),
    "gen_ai.response.model": nameOf(model),
    "gen_ai.usage.input_tokens": countOf(tokens.input_tokens ?? tokens.prompt_tokens),
    "gen_ai.usage.output_tokens": countOf(tokens.output_tokens ?? tokens.completion_tokens),
  };
}

export class RequestSpans implements RequestTrace {
  /** For the upstream, with this request as the parent. */
  readonly headers: TraceHeaders = {};
  readonly #tracer: Tracer;
  readonly #span: Span;
  readonly #context: Context;

  constructor(tracer: Tracer, reply: FastifyReply, route: string) {
    const { request, raw } = reply;
    const parent = propagator.extract(ROOT_CONTEXT, traceHeadersOf(request.headers), defaultTextMapGetter);
    const attributes = {
      "http.request.method": request.method,
      "http.route": route,
      "url.scheme": request.protocol,
      "countersign.request_id": request.id,
    };
    const span = tracer.startSpan(`${request.method} ${route}`, { kind: SpanKind.SERVER, attributes }, parent);
    this.#tracer = tracer;
    this.#span = span;
    this.#context = trace.setSpan(parent, span);
    propagator.inject(this.#context, this.headers, defaultTextMapSetter);
    raw.once("close", () => {
      span.setAttributes({
        "http.response.status_code": raw.headersSent ? raw.statusCode : undefined,
        "countersign.tenant": request.caller?.tenant,
        "countersign.principal": request.caller?.principal,
      });
      span.end();
    });
  }

  failed({ code, status }: CountersignError): void {
    this.#span.setAttribute("error.type", code);
    if (status >= 500) this.#span.setStatus({ code: SpanStatusCode.ERROR });
  }

  readonly generating: RequestTrace["generating"] = async (protocol, requested, work) => {
    const model = nameOf(requested);
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": protocol === "messages" ? "anthropic" : "openai",
      "gen_ai.request.model": model,
    };
    const span = this.#tracer.startSpan(`chat ${model}`, { kind: SpanKind.CLIENT, attributes }, this.#context);
    try {
      const generated = await work();
      span.setAttributes(replyAttributes(generated.answer));
      return generated;
    } catch (error) {
      span.setAttribute("error.type", error instanceof CountersignError ? error.code : "_OTHER");
      span.setStatus({ code: SpanStatusCode.ERROR });
      throw error;
    } finally {
      span.end();
    }
  };

  readonly judged: RequestTrace["judged"] = ({ groups, governance, evaluation }, startTime) => {
    const calls = groups.flatMap((group) => group.calls);
    for (const { judgement, proposal, disposition } of calls) {
      // A name that the request did not offer is the model's own text.
      const tool = proposal.tool && nameOf(judgement.call.name);
      const attributes = {
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.id": nameOf(judgement.call.id),
        "gen_ai.conversation.id": evaluation.request.session_id ?? undefined,
        "countersign.verdict": judgement.verdict,
        "countersign.reasons": judgement.reasons.map(({ code }) => shortened(code, MAX_NAME)),
        "countersign.withheld": disposition !== "leaves",
        "countersign.mode": governance.mode,
        "countersign.receipt_id": judgement.id,
      };
      this.#tracer.startSpan(tool ? `judge ${tool}` : "judge", { attributes, startTime }, this.#context).end();
    }
    const strictest = VERDICTS.findLast((verdict) => calls.some(({ judgement }) => judgement.verdict === verdict));
    if (strictest && this.#span.isRecording()) this.#span.setAttribute("countersign.verdict", strictest);
  };
}

export class Tracing {
  readonly #provider: BasicTracerProvider;
  readonly #tracer: Tracer;

  constructor(exporter: SpanExporter, log: Log) {
    setGlobalErrorHandler((error) => log.warn({ cause: messageOf(error) }, "spans could not be sent"));
    const resource = defaultResource()
      .merge(resourceFromAttributes({ "service.name": "countersign", "service.version": VERSION }))
      .merge(detectResources({ detectors: [envDetector] }));
    this.#provider = new BasicTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(exporter)] });
    this.#tracer = this.#provider.getTracer("countersign", VERSION);
  }

  begin(reply: FastifyReply, route: string): RequestSpans {
    return new RequestSpans(this.#tracer, reply, route);
  }

  /** Sends what is left. A collector that is away must not fail the shutdown. */
  close(): Promise<void> {
    return this.#provider.shutdown().catch(() => {});
  }
}
