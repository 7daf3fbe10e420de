import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { packagePath } from "../src/base/package.ts";
import { callReply } from "../src/testing/script.ts";
import { useGateway } from "../test/support/gateway.ts";

const gateway = await useGateway({ profiles: { support: { bindings: { refund: { verdict: "ask" } } } } });

test("a client that openapi-typescript generates with its defaults compiles, and makes the main calls", async () => {
  const cwd = mkdtempSync(packagePath("clients/node_modules/.typed-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const env = { HOME: cwd, COUNTERSIGN_URL: gateway.url, COUNTERSIGN_KEY: gateway.admin.key };
  const node = (...args) =>
    promisify(execFile)(process.execPath, args, { cwd, env }).catch((error) =>
      expect.fail(error.stdout + error.stderr),
    );

  await node("../.bin/openapi-typescript", `${gateway.url}/openapi.json`, "-o", "countersign.d.ts");
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  writeFileSync(join(cwd, "main.ts"), readFileSync(packagePath("clients/recipes/typed-client.ts")));
  const types = ["--types", "node", "--typeRoots", packagePath("node_modules/@types")];
  await node("../.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", ...types, "main.ts");

  gateway.model.reply(callReply("refund", { amount: 40 }), "In a chat.", "In a response.", "In a message.");
  expect(JSON.parse((await node("main.js")).stdout)).toEqual({
    verdicts: ["ASK", "ASK", "ASK"],
    released: "refund",
    texts: ["In a chat.", "In a response.", "In a message."],
    found: "Lives in Lyon",
    revision: 1,
    refusal: "not_found",
  });
});
