import { expect, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { runCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";

const gateway = await useGateway({ profiles: { desk: { bindings: {} } } });
const keys = (...args) => runCommand(gateway, gateway.admin, "keys", ...args);

test("a key is made, listed without its secret, and revoked", async () => {
  const made = await keys("create", "finance-lead", "--role", "approver", "--role", "auditor", "--group", "finance");
  const [id, key] = ["Id", "Key"].map((label) => new RegExp(`^${label} +(\\S+)$`, "m").exec(made.stdout)[1]);
  const self = () => new Client(gateway, key).get("/v1/keys/self");
  expect((await self()).body).toMatchObject({ id, roles: ["approver", "auditor"], groups: ["finance"] });

  const { stdout } = await keys("list", "--url", `${gateway.url}/v1/`);
  expect(stdout).toMatch(new RegExp(`^${id} +finance-lead +approver,auditor +finance `, "m"));
  expect(stdout).not.toContain(key);

  expect(await keys("revoke", key)).toMatchObject({ code: 3, stderr: expect.not.stringContaining(key) });
  expect(await keys("revoke", id)).toMatchObject({ code: 0, stdout: `Revoked ${id} of finance-lead.\n` });
  expect((await self()).status).toBe(401);
});

test("list follows every page of a tenant", async () => {
  const principals = Array.from({ length: 201 }, (_, index) => `user-${index}`);
  for (const principal of principals) await gateway.admin.newKey({ tenant: "large", principal, roles: ["approver"] });
  const { items } = JSON.parse((await keys("list", "--tenant", "large", "--json")).stdout);
  expect(items.map(({ principal }) => principal)).toEqual(principals.reverse());
});

test("refusals name their cause", async () => {
  expect(await keys("create", "someone", "--role", "boss")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("approver"),
  });
  expect((await keys("create", "agent", "--role", "approver")).code).toBe(4);
  expect((await runCommand(gateway, gateway.agent, "keys", "list")).code).toBe(2);
});

test("while there are profiles, an agent's key has one unless it is asked to have none", async () => {
  const create = (...flags) => keys("create", "bot", "--role", "agent", "--json", ...flags);
  const refused = await create();
  expect([refused.code === 0, refused.stdout + refused.stderr]).toEqual([
    false,
    expect.stringContaining("--no-profile"),
  ]);
  expect(JSON.parse((await create("--profile", "desk")).stdout).profile).toBe("desk");
  expect(JSON.parse((await create("--no-profile")).stdout).profile).toBeNull();
});
