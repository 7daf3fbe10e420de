import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Client } from "../../../src/testing/client.ts";
import { type Gateway, startGateway } from "../../../src/testing/gateway.ts";
import { freshPostgres, onServer } from "../../support/database.ts";
import { postgresUrl, redisUrl } from "../../support/needs.ts";
import { contents, DARK, entityWith, eventually, grpcClient, overSse, overUnary, SEATS, SEED } from "./streams.ts";

const redis_url = redisUrl();

describe.skipIf(!postgresUrl() || !redis_url)("two replicas", () => {
  const stores = [];
  let here: Gateway;
  let there: Gateway;
  let stranger: Gateway;
  let routed: Client;

  beforeAll(async () => {
    stores.push(await freshPostgres(), await freshPostgres());
    const on = ({ url, dataDir }) =>
      startGateway({
        settings: { database_url: url, data_dir: dataDir, redis_url, admin_key: "cs_replicas" },
        checkReplies: true,
      });
    here = await on(stores[0]);
    [there, stranger] = await Promise.all(stores.map(on));
    routed = new Client(there, here.agent.key);
  });
  afterAll(async () => {
    await Promise.all([here, there, stranger].map((gateway) => gateway?.close()));
    for (const store of stores) await store.remove();
  });

  test("a feed, a write and a close on one reach the stream on the other", async () => {
    const entity_id = await entityWith(here.agent, DARK);
    const stream = await overSse(here, here.agent, { entity_id });
    expect(await stream.feed(`${SEED} And window seats.`, routed)).toBe("ok");
    await routed.post("/v1/memories", { entity_id, content: SEATS });
    await eventually(() => expect(contents(stream.pushes())).toEqual([DARK, SEATS]));
    expect(await stream.close(routed)).toBe("ok");
    expect(await stream.ended).toBe("ok");
    expect(await stream.feed(SEED, routed)).toBe("not_found");
  });

  test("gRPC calls are routed too", async () => {
    const stream = await overUnary(here, here.agent, { entity_id: await entityWith(here.agent, DARK) });
    const client = grpcClient(there, here.agent);
    expect(await client.feed({ subscription_id: stream.id, text: SEED })).toBe("ok");
    expect(await client.close({ subscription_id: stream.id })).toBe("ok");
    expect(await stream.ended).toBe("ok");
    expect(contents(stream.pushes())).toEqual([DARK]);
  });

  test("a replica that missed changes to memory ends its streams, and says so", async () => {
    const stream = await overSse(here, here.agent, { entity_id: await entityWith(here.agent, DARK) });
    const gap = "insert into memory_changes select max(position) + 2, '[]', now() from memory_changes";
    await onServer(stores[0].url, gap);
    expect(await stream.ended).toBe("store_unavailable");
    // Takes the other past the gap too, before the next test subscribes there.
    await there.agent.post("/v1/memories", { content: SEATS });
  });

  test("ids are unique across them", async () => {
    const streams = await Promise.all([here, there, here, there].map((each) => overSse(each, each.agent)));
    expect(new Set(streams.map(({ id }) => id)).size).toBe(4);
  });

  test("neither another principal nor another deployment on the same Redis reaches a stream", async () => {
    const stream = await overSse(here, here.agent);
    const other = await there.admin.newKey({ principal: "second", roles: ["agent"] });
    expect([await stream.close(other), await stream.close(stranger.agent)]).toEqual(["not_found", "not_found"]);
    expect(await stream.finish()).toEqual([]);
  });
});
