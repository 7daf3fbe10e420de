import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { ChoiceReport } from "../../src/judge/selection.ts";
import { AssessRequest, ChatRequest } from "../../src/protocols/chat/request.ts";

/** A file of schemas/, with each definition in the place of its reference. */
function published(name) {
  const { $schema, title, $defs, ...schema } = JSON.parse(readFileSync(packagePath(`schemas/${name}.json`), "utf8"));
  const inline = (_key, value) => (value?.$ref ? $defs[value.$ref.split("/").at(-1)] : value);
  return JSON.parse(JSON.stringify(schema, inline));
}

/** A field that has a default need not be sent, and `expected` only words a refusal. */
function asSent(_key, value) {
  if (value?.constructor !== Object) return value;
  const required = value.required?.filter((name) => !("default" in value.properties[name]));
  return { ...value, expected: undefined, required };
}

test.each([
  ["a chat request", ChatRequest, published("chat-request")],
  ["calls to assess", AssessRequest, published("assess-request")],
  ["the report on a choice", ChoiceReport, published("advice").properties.choices.items],
])("the published schema of %s is the one that is enforced", (_name, shape, schema) => {
  expect(JSON.parse(JSON.stringify(shape, asSent))).toEqual(schema);
});
