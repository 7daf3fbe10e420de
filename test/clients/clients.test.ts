import { readFileSync } from "node:fs";
import { setTracingDisabled } from "@openai/agents";
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { callReply } from "../../src/testing/script.ts";
import { useDesk } from "../support/desk.ts";
import * as agents from "./recipes/agents.js";
import * as ai from "./recipes/ai.js";
import * as langchain from "./recipes/langchain.js";
import * as openai from "./recipes/openai.js";

const RECIPES = { openai, agents, ai, langchain };
const openDesk = await useDesk();
const { gateway } = await openDesk();

gateway.model.respond = ({ body }) => {
  const { role, content } = body.messages.at(-1);
  const amount = /Refund (\d+)/.exec(JSON.stringify(content))?.[1];
  return role === "user" && amount ? callReply("issue_refund", { amount: Number(amount) }) : "That is done.";
};

setTracingDisabled(true);
for (const name of ["LANGSMITH", "LANGCHAIN"].flatMap((tool) => [`${tool}_TRACING`, `${tool}_TRACING_V2`])) {
  vi.stubEnv(name, undefined);
}
const asked = [];
const realFetch = fetch;
vi.stubGlobal("fetch", (target, options) => {
  const url = new URL(target.url ?? target);
  asked.push(url);
  return url.origin === gateway.url ? realFetch(target, options) : Promise.reject(new Error(`Not the gateway: ${url}`));
});
afterAll(() => void vi.unstubAllGlobals().unstubAllEnvs());
beforeEach(() => void asked.splice(0));
afterEach(() => expect(asked.filter(({ origin }) => origin !== gateway.url)).toEqual([]));

describe.each(Object.keys(RECIPES))("%s", (name) => {
  test("is in the docs as it runs here", () => {
    const read = (path) => readFileSync(packagePath(path), "utf8");
    expect(read("docs/clients.md")).toContain(read(`test/clients/recipes/${name}.js`));
  });

  describe.each(["ask", "stream"])("%s", (way) => {
    async function open(profile = "support") {
      const desk = await openDesk();
      const key = await desk.newKey("assistant", ["agent"], { profile });
      const [ran, pieces] = [[], []];
      const assistant = RECIPES[name].assistant({ ...key.connection, model: "scripted" }, ({ amount }) => {
        ran.push(amount);
        return "refunded";
      });
      const approve = async (id) => {
        for (const voter of [desk.lead, desk.controller]) await desk.vote(voter, await desk.read(id));
      };
      const say = (prompt) => assistant[way](prompt, (piece) => pieces.push(piece));
      return { desk, ran, pieces, approve, say };
    }

    test("runs an ACT once, and reaches its receipt", async () => {
      const { desk, ran, pieces, say } = await open();
      const { text, calls } = await say("Refund 40");
      expect({ ran, text }).toEqual({ ran: [40], text: "That is done." });
      expect(pieces.filter(Boolean)).toEqual(way === "stream" ? ["That", " is", " done."] : []);
      expect(calls).toMatchObject([{ name: "issue_refund", verdict: "ACT", withheld: false }]);
      const auditor = await desk.newKey("auditor", ["auditor"]);
      expect((await auditor.get(`/v1/receipts/${calls[0].receipt_id}`)).body.verdict).toBe("ACT");
    });

    test("runs a held call only when asked again after its approval", async () => {
      const { ran, approve, say } = await open();
      const { text, calls } = await say("Refund 250");
      expect(calls).toMatchObject([{ verdict: "ASK", withheld: true }]);
      const [{ hold_id }] = calls;
      expect(text).toContain(`is pending (hold ${hold_id})`);
      expect((await say("Refund 250")).calls).toMatchObject([{ hold_id, withheld: true }]);
      await approve(hold_id);
      expect(ran).toEqual([]);
      expect(await say("Refund 250")).toMatchObject({ text: "That is done.", calls: [{ hold_id, withheld: false }] });
      expect((await say("Refund 250")).calls).toMatchObject([{ withheld: true }]);
      expect(ran).toEqual([250]);
    });

    test("runs a call that is approved while its request waits", async () => {
      const { desk, ran, approve, say } = await open("patient");
      const saying = say("Refund 250");
      const waiting = async () => (await desk.lead.get("/v1/approvals")).body.items[0];
      const { id } = await vi.waitUntil(waiting, { timeout: 30_000 });
      expect(ran).toEqual([]);
      await approve(id);
      expect(await saying).toMatchObject({ text: "That is done.", calls: [{ hold_id: id, withheld: false }] });
      expect(ran).toEqual([250]);
    });

    test("never runs a blocked call", async () => {
      const { ran, approve, say } = await open();
      const { text, calls } = await say("Refund 900");
      expect(text).toContain("is blocked");
      await approve(calls[0].hold_id);
      expect((await say("Refund 900")).calls).toMatchObject([{ verdict: "BLOCK", withheld: true }]);
      expect(ran).toEqual([]);
    });
  });
});
