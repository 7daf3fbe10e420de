import { expect, test } from "vitest";
import { fixtureBundle } from "../support/bundles.ts";
import { countersign } from "../support/command.ts";

test("an endless rule stops the command, which names the call", async () => {
  const { code, stderr } = await countersign(["policy", "eval", fixtureBundle("faulty"), "endless", '{"n": 1}']);
  expect(stderr).toContain('The rules were stopped after 5 s on endless {"n":1}');
  expect(code).toBe(1);
});
