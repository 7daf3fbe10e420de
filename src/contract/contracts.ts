// The first stage: a body becomes a request that later stages can trust, or a 422 that lists every issue.

import type { ToolSelection } from "../base/calls.ts";
import { CountersignError, invalidRequest, type ValidationIssue } from "../base/errors.ts";
import { Name, shapeReader } from "../base/json/shape.ts";
import { isObject, pointerTo, writeJson } from "../base/json/value.ts";
import { collectionIssues } from "../base/options.ts";
import type { BodySource, CallRequest, ReadOptions, ReadRequest, RequestBody } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Profile } from "../base/settings/profiles.ts";
import { type Caller, laneOf, type NamedProfile, profileOf } from "../identity/caller.ts";
import { bindingIssues, optionIssues, under } from "./advice.ts";
import { allowsHosted, type Governance, governanceOf } from "./governance.ts";
import type { SchemaChecker } from "./schema/checker.ts";

export interface Contract {
  governance: Governance;
  selection: ToolSelection;
}

const MAX_ISSUES = 100;

export interface ReceivedRequestBody {
  caller: Caller;
  body: unknown;
  source: BodySource;
  /** Whether a header demands that the request name its collection. */
  requireCollection: boolean;
  sessionHeader?: { name: string; value: string } | undefined;
}

const sessionName = shapeReader(Name());

export function sessionIn({ name, value }: { name: string; value: string }): string {
  if (sessionName.check(value).ok) return value;
  throw new CountersignError("bad_request", `${name} must have 1 to 256 characters, and no control character.`);
}

export function adviceNotAllowed(): CountersignError {
  const message = "This key is governed by the operator's profile. Remove tool_advice from the request.";
  return new CountersignError("advice_not_allowed", message, { param: "tool_advice" });
}

export function hostedRefusal(profile: NamedProfile, { hosted = [] }: ToolSelection): CountersignError | undefined {
  const issues = hosted
    .filter(({ type }) => !allowsHosted(profile, type))
    .map(({ type, pointer }) => ({
      pointer,
      message: `the provider runs ${JSON.stringify(type)} itself, so its calls cannot be judged; remove it, or add it to profiles.${profile.name}.hosted_tools`,
    }));
  return issues.length > 0 ? invalidRequest(issues.slice(0, MAX_ISSUES), "hosted_tool_not_allowed") : undefined;
}

export class Contracts {
  readonly #schemas: SchemaChecker;
  readonly #settings: { profiles: Record<string, Profile> };
  readonly #limits: Limits;
  /** Sets of tools that requests share, and whose schemas have no issue. */
  readonly #usable = new WeakSet<ToolSelection["tools"]>();

  constructor(schemas: SchemaChecker, settings: { profiles: Record<string, Profile>; limits: Limits }) {
    this.#schemas = schemas;
    this.#settings = settings;
    this.#limits = settings.limits;
  }

  /**
   * `read` is the protocol's reader for this route. A request has a contract only when it is governed. A profile that
   * observes governs nothing, unless it is given as `observing`.
   */
  async check<Request extends CallRequest>(
    { caller, body: value, source, requireCollection, sessionHeader }: ReceivedRequestBody,
    read: (body: RequestBody, options: ReadOptions) => ReadRequest<Request>,
    observing?: NamedProfile,
  ): Promise<{ request: Request; contract?: Contract }> {
    if (!isObject(value)) throw invalidRequest([{ pointer: "", message: "The body must be a JSON object" }]);
    const named = observing ?? profileOf(this.#settings.profiles, caller.profile);
    const profile = named?.mode === "observe" ? observing : named;
    const { request, issues } = read({ ...source, value }, { profiled: profile !== undefined, limits: this.#limits });
    const { options, selection } = request;
    const advice = options.tool_advice ?? undefined;
    if (profile && advice !== undefined) throw adviceNotAllowed();
    issues.push(...collectionIssues(requireCollection, options));
    if (selection) {
      if (sessionHeader) request.identifiers.session_header = sessionIn(sessionHeader);
      const lane = laneOf(caller);
      const unusable = await this.#checkSchemas(selection, lane, issues);
      if (advice !== undefined) {
        const bindings = await bindingIssues(advice, selection, unusable, (schema, binding) =>
          this.#schemas.rulesOut(schema, binding, lane),
        );
        issues.push(...optionIssues(value, selection), ...bindings.slice(0, MAX_ISSUES));
      }
    }
    if (issues.length > 0) {
      const distinct = new Map(issues.map((issue) => [issue.pointer + issue.message, issue]));
      throw invalidRequest([...distinct.values()]);
    }
    const refusal = profile && selection && !observing && hostedRefusal(profile, selection);
    if (refusal) throw refusal;
    return selection ? { request, contract: { governance: governanceOf(profile, advice), selection } } : { request };
  }

  /** The issues of the schemas that the operator pinned, with pointers into the settings. */
  async profileIssues(profiles = this.#settings.profiles): Promise<ValidationIssue[]> {
    const issues: ValidationIssue[] = [];
    for (const [name, { bindings }] of Object.entries(profiles)) {
      for (const [tool, { parameters }] of Object.entries(bindings)) {
        const found = parameters ? await this.#schemas.issues(writeJson(parameters), "") : [];
        issues.push(...under(pointerTo("profiles", name, "bindings", tool, "parameters"), found));
      }
    }
    return issues;
  }

  /** Answers with the names of the tools whose schemas have issues. */
  async #checkSchemas({ tools }: ToolSelection, lane: string, issues: ValidationIssue[]): Promise<Set<string>> {
    const unusable = new Set<string>();
    if (this.#usable.has(tools)) return unusable;
    const checks = [...tools.values()].map(({ schema }) => (schema ? this.#schemas.issues(schema, lane) : []));
    const results = checks.every(Array.isArray) ? (checks as ValidationIssue[][]) : await Promise.all(checks);
    let at = 0;
    for (const [name, tool] of tools) {
      const found = results[at++] ?? [];
      if (found.length === 0) continue;
      unusable.add(name);
      issues.push(...under(tool.pointer, found));
    }
    if (unusable.size === 0) this.#usable.add(tools);
    return unusable;
  }
}
