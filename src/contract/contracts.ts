// The first stage: a body becomes a request that later stages can trust, or a 422 that lists every fault.

import { CountersignError, invalidRequest, type ValidationIssue } from "../base/errors.ts";
import { type ShapeReader, shapeReader } from "../base/json/shape.ts";
import { isObject, type JsonObject, pointerTo, writeJson } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Profile } from "../base/settings/profiles.ts";
import { type Caller, laneOf } from "../identity/caller.ts";
import { profileOf } from "../identity/profiles.ts";
import { AssessRequest, ChatRequest } from "../protocols/chat/request.ts";
import { bindingIssues, optionIssues, under } from "./advice.ts";
import { type Governance, governanceOf } from "./governance.ts";
import { collectionIssues, type ToolAdvice } from "./options.ts";
import type { SchemaChecker } from "./schema/checker.ts";
import { readSelection, type Selection, schemaPointer } from "./tools.ts";

export interface Contract {
  governance: Governance;
  selection: Selection;
}

const MAX_ISSUES = 100;
const chatRequest = shapeReader(ChatRequest);
const assessRequest = shapeReader(AssessRequest);

const hasAdvice = (body: JsonObject): boolean => (body.tool_advice ?? null) !== null;

function objectOf(body: unknown): JsonObject {
  if (isObject(body)) return body;
  throw invalidRequest([{ pointer: "", message: "The body must be a JSON object" }]);
}

export class Contracts {
  readonly #schemas: SchemaChecker;
  readonly #profiles: Record<string, Profile>;
  readonly #limits: Limits;

  constructor(schemas: SchemaChecker, settings: { profiles: Record<string, Profile>; limits: Limits }) {
    this.#schemas = schemas;
    this.#profiles = settings.profiles;
    this.#limits = settings.limits;
  }

  /** A chat request has a contract only when it is governed. `schemaTexts` spare printing its tools' schemas. */
  async chat(
    caller: Caller,
    given: unknown,
    requireCollection = false,
    schemaTexts: string[] = [],
  ): Promise<{ request: ChatRequest; contract?: Contract }> {
    const body = objectOf(given);
    const ofHeaders = collectionIssues(requireCollection, body);
    if (caller.profile !== null || hasAdvice(body))
      return this.#governed(caller, body, chatRequest, ofHeaders, schemaTexts);
    const checked = chatRequest.check(body);
    if (checked.ok && ofHeaders.length === 0) return { request: checked.value };
    throw invalidRequest(checked.ok ? ofHeaders : [...checked.issues, ...ofHeaders]);
  }

  async assess(
    caller: Caller,
    given: unknown,
    requireCollection = false,
    schemaTexts: string[] = [],
  ): Promise<{ request: AssessRequest; contract: Contract }> {
    const body = objectOf(given);
    return this.#governed(caller, body, assessRequest, collectionIssues(requireCollection, body), schemaTexts);
  }

  /** The issues of the schemas that the operator pinned, with pointers into the settings. */
  async profileIssues(): Promise<ValidationIssue[]> {
    const issues: ValidationIssue[] = [];
    for (const [name, { bindings }] of Object.entries(this.#profiles)) {
      for (const [tool, { parameters }] of Object.entries(bindings)) {
        const found = parameters ? await this.#schemas.issues(writeJson(parameters), "") : [];
        issues.push(...under(pointerTo("profiles", name, "bindings", tool, "parameters"), found));
      }
    }
    return issues;
  }

  async #governed<R extends { tool_advice?: ToolAdvice }>(
    caller: Caller,
    body: JsonObject,
    reader: ShapeReader<R>,
    ofHeaders: ValidationIssue[],
    schemaTexts: string[],
  ): Promise<{ request: R; contract: Contract }> {
    const profile = profileOf(this.#profiles, caller.profile);
    if (profile && hasAdvice(body)) {
      const message = "This key is governed by the operator's profile. Remove tool_advice from the request.";
      throw new CountersignError("advice_not_allowed", message, { param: "tool_advice" });
    }
    const checked = reader.check(body);
    const issues = [...(checked.ok ? [] : checked.issues), ...ofHeaders];
    const selection = readSelection(body, this.#limits, issues, schemaTexts);
    const lane = laneOf(caller);
    const unusable = await this.#checkSchemas(selection, lane, issues);
    if (hasAdvice(body)) {
      const bindings = await bindingIssues(body.tool_advice, selection, unusable, (schema, binding) =>
        this.#schemas.rulesOut(schema, binding, lane),
      );
      issues.push(...optionIssues(body, selection), ...bindings.slice(0, MAX_ISSUES));
    }
    if (!checked.ok || issues.length > 0) {
      const distinct = new Map(issues.map((issue) => [issue.pointer + issue.message, issue]));
      throw invalidRequest([...distinct.values()]);
    }
    const request = checked.value;
    return { request, contract: { governance: governanceOf(profile, request.tool_advice), selection } };
  }

  /** Answers with the names of the tools whose schemas have issues. */
  async #checkSchemas({ tools }: Selection, lane: string, issues: ValidationIssue[]): Promise<Set<string>> {
    const checks = [...tools.values()].map(({ schema }) => (schema ? this.#schemas.issues(schema, lane) : []));
    const results = checks.every(Array.isArray) ? (checks as ValidationIssue[][]) : await Promise.all(checks);
    const unusable = new Set<string>();
    let at = 0;
    for (const [name, tool] of tools) {
      const found = results[at++] ?? [];
      if (found.length === 0) continue;
      unusable.add(name);
      issues.push(...under(schemaPointer(tool), found));
    }
    return unusable;
  }
}
