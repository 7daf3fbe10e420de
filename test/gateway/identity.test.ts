import { describe, expect, test } from "vitest";
import { routesOf } from "../../src/api/routes.ts";
import { Client } from "../../src/testing/client.ts";
import { useGateway } from "../support/gateway.ts";
import { faultsOf, governed, propose, SERVICE_RULES, setUpPolicy } from "../support/services.ts";

const gateway = await useGateway(SERVICE_RULES);
const { admin, agent } = gateway;
const ROLES = ["agent", "approver", "reporter", "auditor", "admin"];

async function keysOf(tenant) {
  const keys = {};
  for (const role of ROLES) keys[role] = await admin.newKey({ tenant, principal: `the-${role}`, roles: [role] });
  return keys;
}
const ours = await keysOf("default");
const theirs = await keysOf("other");
const outcome = ({ status, body }) => [status, body.error?.code];

describe("roles", () => {
  /** Stands in for the parts behind the routes, of which only the names are read. */
  const unused = new Proxy(() => unused, { get: () => unused });
  /** The first line that matches a route says who may call it. */
  const ALLOWED = [
    [/^GET \/(v1\/(health\/\w+|release)|openapi\.json|\.well-known\/jwks\.json|console.*)?$/, "anyone"],
    [/ \/v1\/(sign-in|slack\/)/, "anyone"],
    [/^POST \/v1\/sign-out$/, "approver auditor admin"],
    [/^DELETE \/v1\/people\//, "admin"],
    [/^GET \/v1\/keys\/self$/, ROLES.join(" ")],
    [/ \/v1\/(keys|mcp)/, "admin"],
    [/ \/(mcp\/|v1\/(responses|messages|embeddings))/, "agent"],
    [/^GET \/v1\/collections/, "agent reporter admin"],
    [/ \/v1\/collections/, "admin"],
    [/^DELETE \/v1\/memories$/, "agent admin"],
    [/^GET \/v1\/models/, "agent admin"],
    [/ \/v1\/(chat|tool-calls|memories|memory-jobs|search|profile|feedback|subscribe)/, "agent"],
    [/^GET \/v1\/(approvals\/:id\/context|budgets|clock)$/, "approver auditor admin"],
    [/^GET \/v1\/(standing-)?approvals/, "agent approver auditor admin"],
    [/^DELETE \/v1\/standing-approvals/, "approver admin"],
    [/\/votes$/, "approver"],
    [/\/redeem$/, "agent"],
    [/^GET \/v1\/receipts\/:id(\/story)?$/, "approver auditor admin"],
    [/^GET (\/v1\/(receipts|rules)|\/metrics)/, "auditor admin"],
    [/^GET \/v1\/freezes/, "approver auditor admin"],
    [/ \/v1\/freezes/, "admin"],
    [/^GET \/v1\/tools/, "auditor admin"],
    [/^POST \/v1\/rules\/reload$/, "admin"],
    [/^GET \/v1\/learning\/policies/, "reporter auditor admin"],
    [/ \/v1\/learning\/policies/, "admin"],
    [/ \/v1\/learning\/decisions/, "reporter"],
  ];

  test.each(routesOf(unused).map(({ method, path }) => `${method} ${path}`))("of %s", async (route) => {
    const [method, path] = route.replace(/:\w+/, "none").split(" ");
    const admits = async (client) => {
      const response = await client.fetch(method, path);
      await response.body?.cancel();
      expect(response.status).toBeLessThan(500);
      return response.status !== (client.key ? 403 : 401);
    };
    const admitted = [];
    for (const role of ROLES) if (await admits(ours[role])) admitted.push(role);
    const who = (await admits(new Client(gateway, ""))) ? "anyone" : admitted.join(" ");
    expect(who).toBe(ALLOWED.find(([pattern]) => pattern.test(route))?.[1]);
  });

  test("add up on one key", async () => {
    const both = await admin.newKey({ principal: "reviewer", roles: ["approver", "auditor"] });
    for (const path of ["/v1/approvals", "/v1/receipts"]) expect((await both.get(path)).status).toBe(200);
  });

  test("never join agent, on one key or across a principal's keys", async () => {
    const making = async (principal, ...roles) => outcome(await admin.post("/v1/keys", { principal, roles }));
    expect(await making("both", "agent", "approver")).toEqual([422, "invalid_request"]);
    expect(await making("the-agent", "reporter")).toEqual([409, "role_conflict"]);
    expect(await making("the-approver", "agent")).toEqual([409, "role_conflict"]);
    expect(await making("the-agent", "agent")).toEqual([201, undefined]);
    const racing = await Promise.all([making("racer", "agent"), making("racer", "approver")]);
    expect(racing.map(([status]) => status).sort()).toEqual([201, 409]);
  });
});

describe("a key", () => {
  test("is shown once, works at once, and stops at once when revoked", async () => {
    const made = await admin.post("/v1/keys", { principal: "desk", roles: ["agent"], groups: ["ops"] });
    const { id, key } = made.body;
    const client = new Client(gateway, key);
    const shown = { id, tenant: "default", principal: "desk", roles: ["agent"], groups: ["ops"], profile: null };
    expect([made.status, (await client.get("/v1/keys/self")).body]).toEqual([201, shown]);
    const listed = await admin.get("/v1/keys?limit=1");
    expect(listed.body.items).toEqual([
      { ...shown, expires_at: null, created_at: expect.any(String), revoked_at: null },
    ]);

    const revoked = await admin.delete(`/v1/keys/${id}`);
    expect(outcome(await client.chat())).toEqual([401, "invalid_api_key"]);
    expect((await admin.delete(`/v1/keys/${id}`)).body).toEqual(revoked.body);
    expect((await admin.delete("/v1/keys/key_none")).status).toBe(404);
  });

  test("is refused with all its faults", async () => {
    const { body } = await admin.post("/v1/keys", { principal: "", roles: ["owner"], root: true });
    expect(body.error.details.map(({ pointer }) => pointer).sort()).toEqual(["/principal", "/roles/0", "/root"]);
    const missing = await admin.post("/v1/keys", { principal: "p", roles: ["agent"], profile: "constructor" });
    expect(faultsOf(missing.body.error)).toEqual([expect.stringMatching("^/profile: is not a profile")]);
  });

  test("of another tenant is managed by the first admin key alone", async () => {
    const request = { principal: "p", roles: ["auditor"] };
    expect((await theirs.admin.post("/v1/keys", request)).body.tenant).toBe("other");
    for (const [client, tenant, key] of [
      [theirs.admin, "default", ours.auditor],
      [ours.admin, "other", theirs.auditor],
    ]) {
      expect((await client.post("/v1/keys", { ...request, tenant })).status).toBe(403);
      expect((await client.get(`/v1/keys?tenant=${tenant}`)).status).toBe(403);
      expect((await client.delete(`/v1/keys/${key.id}`)).status).toBe(404);
    }
    const tenants = (await admin.get("/v1/keys?tenant=other")).body.items.map(({ tenant }) => tenant);
    expect(new Set(tenants)).toEqual(new Set(["other"]));
  });
});

describe("a collection", () => {
  test("is made, read, paged and deleted with its policy records", async () => {
    const made = await admin.post("/v1/collections", { name: "support" });
    const { id } = made.body;
    expect([made.status, (await agent.get(`/v1/collections/${id}`)).body]).toEqual([201, made.body]);
    const first = (await agent.get("/v1/collections?limit=1")).body;
    const second = (await agent.get(`/v1/collections?limit=1&cursor=${first.next_cursor}`)).body;
    expect([first.items, second]).toMatchObject([
      [{ name: "support" }],
      { items: [{ is_default: true }], next_cursor: null },
    ]);

    await setUpPolicy(admin, { collection_id: id });
    expect((await propose(gateway, undefined, { collection_id: id })).call.verdict).toBe("ACT");
    expect((await admin.delete(`/v1/collections/${id}`)).status).toBe(200);
    expect((await agent.chat(governed({ collection_id: id }))).status).toBe(404);
    expect((await admin.delete(`/v1/collections/${id}`)).status).toBe(404);
  });

  test("that is the default cannot be deleted", async () => {
    const { id } = (await admin.get("/v1/collections")).body.items.find(({ is_default }) => is_default);
    expect(outcome(await admin.delete(`/v1/collections/${id}`))).toEqual([409, "invalid_state"]);
  });
});

test("another tenant's objects are not found, listed or used", async () => {
  const { collection_id } = await setUpPolicy(admin);
  const { receipt_id } = (await propose(gateway)).call;
  const decision = { policy_key: "sandbox.inspect", chosen_action_key: "logs" };
  const { decision_id } = (await ours.reporter.post("/v1/learning/decisions", decision)).body;
  const answers = await Promise.all([
    theirs.admin.get(`/v1/collections/${collection_id}`),
    theirs.admin.delete(`/v1/collections/${collection_id}`),
    theirs.agent.chat({ collection_id }),
    theirs.admin.get("/v1/learning/policies/sandbox.inspect"),
    theirs.admin.get(`/v1/learning/policies/sandbox.inspect?collection_id=${collection_id}`),
    theirs.auditor.get(`/v1/receipts/${receipt_id}`),
    theirs.approver.get(`/v1/approvals/${receipt_id}`),
    theirs.reporter.post("/v1/learning/decisions", decision),
    theirs.reporter.post(`/v1/learning/decisions/${decision_id}/outcomes`, { success: true }),
  ]);
  expect(answers.map(outcome)).toEqual(answers.map(() => [404, "not_found"]));
  expect((await theirs.auditor.get("/v1/receipts")).body.items).toEqual([]);
  const { codes } = await propose({ ...gateway, agent: theirs.agent }, undefined, { tenant: "default" });
  expect(codes).toEqual(["policy_not_found"]);
});

test("the first admin key is replaced at start-up, never revoked, and an old one cannot come back", async () => {
  const { id } = (await admin.get("/v1/keys/self")).body;
  expect(outcome(await ours.admin.delete(`/v1/keys/${id}`))).toEqual([403, "forbidden"]);
  await expect(gateway.restart({ admin_key: agent.key })).rejects.toThrow("is an ordinary key");
  await gateway.restart({ admin_key: "cs_second" });
  expect((await admin.get("/v1/keys")).status).toBe(401);
  expect((await new Client(gateway, "cs_second").get("/v1/keys?tenant=other")).status).toBe(200);
  expect((await agent.chat()).status).toBe(200);
  await expect(gateway.restart({ admin_key: admin.key })).rejects.toThrow("was replaced earlier");
}, 180_000);
