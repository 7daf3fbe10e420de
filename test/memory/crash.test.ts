import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { startModel } from "../../src/testing/model.ts";
import { spawnServe } from "../support/command.ts";
import { freshStore } from "../support/database.ts";
import { colourOf, endUser, eventually, gate, script, turnOf } from "./support.ts";

test("two rapid updates end on the later one when the process is killed during the first", async () => {
  const [store, model] = [await freshStore(), await startModel()];
  onTestFinished(() => model.close().then(store.remove));
  const gateway = { url: "", model };
  const env = {
    ...(store.url && { DATABASE_URL: store.url }),
    COUNTERSIGN_DATA_DIR: store.dataDir,
    COUNTERSIGN_PORT: "0",
    COUNTERSIGN_GRPC_PORT: "0",
    COUNTERSIGN_ADMIN_KEY: "cs_admin_key_for_the_crash_test",
    COUNTERSIGN_UPSTREAM_URL: model.url,
  };
  const start = async () => {
    const child = spawnServe({ env, cwd: store.dataDir });
    const exited = once(child, "exit");
    const kill = () => child.kill("SIGKILL") && exited;
    onTestFinished(kill);
    for await (const line of createInterface(child.stdout)) {
      gateway.url = /listening on (http\S+)/.exec(line)?.[1] ?? "";
      if (gateway.url) return kill;
    }
    throw new Error("The gateway did not start");
  };

  script(model, () => gate().opened);
  const kill = await start();
  const agent = await new Client(gateway, env.COUNTERSIGN_ADMIN_KEY).newKey({ principal: "agent", roles: ["agent"] });
  const user = endUser(gateway, {}, agent);
  const first = await user.chat("colour blue");
  const second = await user.chat("colour green");
  await eventually(() => expect(model.extractionRequests).toHaveLength(1));
  await kill();

  script(model, colourOf);
  await start();
  await user.finished(second);
  expect((await user.job(first)).status).toBe("completed");
  expect(model.extractionRequests.map(turnOf)).toEqual(["colour blue", "colour blue", "colour green"]);
  expect(await user.contents()).toEqual(["Favourite colour is green"]);
}, 180_000);
