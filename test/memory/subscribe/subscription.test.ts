// Orders of events that real sockets cannot be made to keep.

import { describe, expect, onTestFinished, test } from "vitest";
import { MemoryIndex } from "../../../src/memory/search/index.ts";
import { Coverage } from "../../../src/memory/subscribe/match/coverage.ts";
import { Peers } from "../../../src/memory/subscribe/peers.ts";
import { Subscription } from "../../../src/memory/subscribe/subscription.ts";
import { openBus } from "../../../src/store/bus.ts";

/** Three memories match "canoe". The reader takes one push, and the rest once it is resumed. */
function subscribed(onOpen = () => {}) {
  const index = new MemoryIndex();
  const rest = { kind: "episode", user_id: null, session_id: null, profile_key: null, occurred_at: 0, created_at: 0 };
  for (const id of ["c", "b", "a"]) index.add({ id, content: "canoe", ...rest });
  const pushes = [];
  const on = {};
  const resumed = new Promise((resume) => Object.assign(on, { resume }));
  const gone = new Promise((end) => Object.assign(on, { end }));
  const write = ({ memory, sequence_number }) => {
    pushes.push([memory.memory_id, sequence_number]);
    return resumed;
  };
  const indexes = {
    async open() {
      onOpen();
      return index;
    },
    watch(_scope, watcher) {
      on.change = watcher.changed;
      return () => {};
    },
  };
  const settings = { limits: { feed_characters: 100, pending_pushes: 10 }, memory: {} };
  const parts = { settings, authenticator: { confirm() {} }, memory: { indexes }, coverage: new Coverage() };
  const subscription = new Subscription(parts, 1, {
    memoryScope: { tenant: "default", collection_id: "default", user_id: null, agent_id: null, all: true },
    filters: { confidence_threshold: 0.1, kind_filter: [], time_scope_us: 0 },
    sink: { write, end: on.end, gone },
  });
  return {
    feed: () => subscription.feed("canoe"),
    retire: (id) => on.change({ written: [], retired: [id] }),
    async finish() {
      on.resume();
      subscription.close();
      await gone;
      return Object.fromEntries(pushes);
    },
  };
}

describe("a retired memory is not pushed, and leaves no gap in the sequence", () => {
  test("when it was waiting for the reader", async () => {
    const stream = subscribed();
    await stream.feed();
    stream.retire("b");
    expect(await stream.finish()).toEqual({ a: 1, c: 2 });
  });

  test("when the index that is being matched still has it", async () => {
    const stream = subscribed(() => stream.retire("b"));
    await stream.feed();
    expect(await stream.finish()).toEqual({ a: 1, c: 2 });
  });
});

describe("an order gets replica_unreachable, and not a 404", () => {
  const order = { id: 1, tenant: "default", principal: "agent", text: "canoe" };
  const unreachable = (why) => ({ code: "replica_unreachable", status: 503, message: expect.stringContaining(why) });
  const peerOn = (bus) => {
    const peers = new Peers(bus, "deployment", () => false);
    onTestFinished(() => peers.close());
    return peers;
  };

  test("while Redis is away", async () => {
    const asking = peerOn(await openBus({ log: console }));
    await expect(asking.ask(order)).rejects.toMatchObject(unreachable("Redis is away"));
  });

  test("just after Redis is back", async () => {
    const bus = { ...(await openBus({ log: console })) };
    const asking = peerOn(bus);
    bus.redis = {};
    await expect(asking.ask(order)).rejects.toMatchObject(unreachable("only just come back"));
  });

  test("when a replica falls silent", async () => {
    const bus = { ...(await openBus({ log: console })), redis: {} };
    const [asking, cutOff] = [peerOn(bus), { ...bus }];
    peerOn(cutOff);
    expect(await asking.ask(order)).toBe(false);
    cutOff.publish = () => {};
    await expect(asking.ask(order)).rejects.toMatchObject(unreachable("did not answer"));
  });
});
