// Reads a YAML or JSON file that a person wrote, and says where in it each fault is.

import { readFileSync } from "node:fs";
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { CountersignError, messageOf, type ValidationIssue } from "../errors.ts";
import { survivesParsing } from "../json/number.ts";
import { ExactNumber, stepsOf } from "../json/value.ts";

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
/** Uses of one anchor, times the aliases within it. The library's 100 is too few for a file of cases. */
const MAX_ALIASES = 100_000;

export interface UserFile {
  value: unknown;
  /** `file:line:column` of the pointer, or of its nearest ancestor that exists. */
  locate(pointer: string): string;
}

/** UTF-8, less any byte order mark. */
export function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (cause) {
    const reason = cause instanceof TypeError ? "it is not UTF-8; save it as UTF-8" : messageOf(cause);
    throw new CountersignError("invalid_setting", `Cannot read ${path}: ${reason}`);
  }
}

/** With `plainNumbers`, refuses such as `0012` and `+4420`, which YAML reads as numbers and a person means as text. */
export function readUserFile(path: string, { plainNumbers = false } = {}): UserFile {
  const lineCounter = new LineCounter();
  const document = parseDocument(readText(path), { lineCounter, prettyErrors: false, merge: true, uniqueKeys: false });
  const place = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    return `${path}:${line}:${col}`;
  };
  // Without what the library quotes, the line or the token after a colon, since it may be a secret.
  const problems = [...document.errors, ...document.warnings].map(
    (error) => `${place(error.pos[0])}: ${error.message.split(": ")[0]}`,
  );
  // The library's own tests for repeated keys and unknown aliases take quadratic time.
  const anchors = new Set<string | undefined>();
  visit(document, {
    Map(_key, { anchor, items }) {
      anchors.add(anchor);
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        if (seen.has(key.value)) problems.push(`${place(key.range?.[0] ?? 0)}: Map keys must be unique`);
        seen.add(key.value);
      }
    },
    Seq(_key, { anchor }) {
      anchors.add(anchor);
    },
    Alias(_key, node) {
      if (anchors.has(node.source)) return;
      problems.push(`${place(node.range?.[0] ?? 0)}: Unknown alias; put quotes around text that starts with *`);
    },
    Scalar(key, node) {
      const { anchor, value, source = "" } = node;
      anchors.add(anchor);
      if (typeof value !== "number") return;
      if (plainNumbers && (key === "key" ? String(value) !== source : !JSON_NUMBER.test(source))) {
        const fix = "put quotes around text, and write a number in plain digits";
        problems.push(`${place(node.range?.[0] ?? 0)}: ${source} would be read as ${value}; ${fix}`);
      }
      if (key === "key" || !JSON_NUMBER.test(source)) return;
      if (!survivesParsing(source)) node.value = new ExactNumber(source);
    },
  });
  if (problems.length > 0) throw new CountersignError("invalid_setting", problems.join("\n"));

  const locate = (pointer: string): string => {
    let node: unknown = document.contents;
    let offset = 0;
    for (const step of stepsOf(pointer)) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const marker = pair?.key ?? node;
      if (isNode(marker)) offset = marker.range?.[0] ?? offset;
    }
    return place(offset);
  };
  try {
    return { value: document.toJS({ maxAliasCount: MAX_ALIASES }), locate };
  } catch (error) {
    throw new CountersignError("invalid_setting", `${path}: ${messageOf(error)}`);
  }
}

/** One line for each fault: where it is, its dotted path, and the fix. */
export function invalidFile(issues: ValidationIssue[], locate: (pointer: string) => string): CountersignError {
  const lines = issues.map(({ pointer, message }) =>
    `${locate(pointer)}: ${stepsOf(pointer).join(".") || "the file"} ${message}`.trim(),
  );
  return new CountersignError("invalid_setting", lines.join("\n"), { details: issues });
}
