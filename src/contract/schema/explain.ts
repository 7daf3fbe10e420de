// Turns ajv's errors into issues that a person or a model can act on. They quote the schema, and never a value.

import type { ErrorObject } from "ajv";
import { describeIssues, type ValidationIssue } from "../../base/errors.ts";
import { pointerTo } from "../../base/json/value.ts";
import type { Check } from "./node.ts";

const MAX_ERRORS = 200;
const MAX_ISSUES = 20;
const MAX_MESSAGE = 500;

function faultOf({ keyword, instancePath: pointer, params, message = "is not valid" }: ErrorObject): ValidationIssue {
  switch (keyword) {
    case "checks":
      return { pointer, message: params.failure };
    case "required":
      return { pointer: pointer + pointerTo(params.missingProperty), message: "is required" };
    case "additionalProperties":
      return { pointer: pointer + pointerTo(params.additionalProperty), message: "is not a property of the schema" };
    case "propertyNames":
      return { pointer: pointer + pointerTo(params.propertyName), message: "is not an allowed property name" };
    case "type":
      return { pointer, message: `must be ${[params.type].flat().join(" or ")}` };
    case "false schema":
      return { pointer, message: "is not allowed" };
    case "not":
      return { pointer, message: 'must not fit the schema under "not"' };
    case "oneOf":
      return { pointer, message: "must fit only one of its alternatives, and fits several" };
    default:
      return { pointer, message: message.replace("NOT", "not") };
  }
}

/** A union's error follows those of its branches, which are folded into it: none of them is a demand by itself. */
function foldUnion(issues: ValidationIssue[], pointer: string): ValidationIssue {
  const first = issues.findLastIndex((issue) => !`${issue.pointer}/`.startsWith(`${pointer}/`)) + 1;
  const branches = issues
    .splice(first)
    .map((fault) => describeIssues([fault.pointer === pointer ? { ...fault, pointer: "" } : fault]));
  return { pointer, message: `must fit one of its alternatives (${[...new Set(branches)].join("; ")})` };
}

/** Puts the errors of parts that were compiled apart in the place of the error that carries them. */
function flatten(errors: ErrorObject[], prefix: string, flat: ErrorObject[]): ErrorObject[] {
  for (const error of errors) {
    if (flat.length === MAX_ERRORS) break;
    const instancePath = prefix + error.instancePath;
    const failure: ReturnType<Check> = error.params.failure;
    if (error.propertyName !== undefined) continue;
    if (Array.isArray(failure))
      for (const misfit of failure) flatten(misfit.errors, instancePath + misfit.pointer, flat);
    else flat.push({ ...error, instancePath });
  }
  return flat;
}

export function explain(errors: ErrorObject[]): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  for (const error of flatten(errors, "", [])) {
    const { keyword, instancePath, params } = error;
    if (keyword === "anyOf" || keyword === "oneOf") {
      const union = foldUnion(issues, instancePath);
      issues.push(params.passingSchemas ? faultOf(error) : union);
    } else if (keyword !== "if") issues.push(faultOf(error));
  }
  if (issues.length === 0) return [{ pointer: "", message: "does not fit the schema" }];
  return issues.slice(0, MAX_ISSUES).map(({ pointer, message }) => ({
    pointer,
    message: message.length > MAX_MESSAGE ? `${message.slice(0, MAX_MESSAGE).toWellFormed()}…` : message,
  }));
}
