import { expect, test } from "vitest";
import { readJson } from "../../../src/base/json/read.ts";
import { parse } from "../../../src/judge/parsers/secrets.ts";

const TOKEN = `ghp_${"a1B2".repeat(9)}`;

test.each([
  ["body", `😀 ${TOKEN}`, [{ kind: "github_token", pointer: "", start: 2, end: 42 }]],
  ["to", { cards: [1, 4111111111111111] }, [{ kind: "card_number", pointer: "/cards/1", start: 0, end: 16 }]],
  ["card", readJson("6205500000000000004").value, [{ kind: "card_number", pointer: "", start: 0, end: 19 }]],
  ["aws_secret_access_key", "a1B2".repeat(10), [{ kind: "aws_key", pointer: "", start: 0, end: 40 }]],
  ["headers", { [TOKEN]: null }, [{ kind: "github_token", pointer: "/*", start: 0, end: 0 }]],
  ["note", { text: "nothing", sent: true }, []],
])("gives the kind and place of each secret in %s, and never its value", (name, value, found) => {
  expect(parse(value, name)).toEqual({ found, unknown: [] });
});
