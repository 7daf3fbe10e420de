import { describe, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { openDatabase } from "../../src/store/database.ts";
import { asStoreError, sqlState } from "../../src/store/failure.ts";
import { freshPostgres, onServer } from "../support/database.ts";
import { postgresUrl } from "../support/needs.ts";
import { proxyTo } from "./proxy.ts";

const log = createLog("silent");
const outcome = (work) => work.then(() => "answered").catch((error) => asStoreError(error)?.code);

const withServer = test.extend({
  store: async ({ task: _ }, use) => {
    const store = await freshPostgres();
    await use(store);
    await store.remove();
  },
  proxy: async ({ store }, use) => {
    const proxy = await proxyTo(store.url, 5432);
    await use(proxy);
    proxy.close();
  },
  database: async ({ store, proxy }, use) => {
    const database = await openDatabase({ ...store, url: proxy.url, log });
    await use(database);
    await database.close();
  },
});

describe.skipIf(!postgresUrl()).concurrent("PostgreSQL", () => {
  withServer("lets several replicas start at once on an empty database", async ({ store, expect }) => {
    const replicas = await Promise.all([1, 2, 3, 4].map(() => openDatabase({ ...store, log })));
    for (const replica of replicas) {
      expect((await replica.db.execute("select from keys")).rows).toEqual([]);
      await replica.close();
    }
  });

  withServer("keeps the store in the user's own schema, if there is one", async ({ store, expect }) => {
    await onServer(store.url, "drop schema public; create schema authorization current_user");
    const database = await openDatabase({ ...store, log });
    const { rows } = await database.db.execute("select nextval('event_ids')::int as first");
    await database.close();
    expect(rows).toEqual([{ first: 1 }]);
  });

  withServer("commits synchronously and prints times in ISO, whatever the defaults", async ({ store, expect }) => {
    const alter = `alter database ${new URL(store.url).pathname.slice(1)} set`;
    await onServer(store.url, `${alter} synchronous_commit = off; ${alter} datestyle = 'German'`);
    const database = await openDatabase({ ...store, log });
    const { rows } = await database.db.execute(
      "select current_setting('synchronous_commit') as sync, date '2030-01-02'",
    );
    await database.close();
    expect(rows).toEqual([{ sync: "on", date: "2030-01-02" }]);
  });

  for (const fault of ["stop", "freeze"]) {
    withServer(`fails during a ${fault} of the server, and returns by itself`, async ({ database, proxy, expect }) => {
      let others: Promise<unknown>;
      const interrupted = database.transaction(async (tx) => {
        await database.db.execute("select 'leaves an idle connection'");
        proxy[fault]();
        others = Promise.all([1, 2].map(() => outcome(database.db.execute("select 1"))));
        await tx.execute("select 1");
      });
      expect(await outcome(interrupted)).toBe("store_unavailable");
      expect(await others).toEqual(["store_unavailable", "store_unavailable"]);
      proxy.resume();
      expect(await outcome(database.db.execute("select 1"))).toBe("answered");
    });
  }

  withServer("survives the server ending a session between two statements", async ({ database, store, expect }) => {
    const ended = database.transaction(async (tx) => {
      const { rows } = await tx.execute("select pg_backend_pid() as pid");
      await onServer(store.url, `select pg_terminate_backend(${rows[0].pid}, 5000)`);
    });
    expect(await outcome(ended)).toBe("store_unavailable");
    expect(await outcome(database.db.execute("select 1"))).toBe("answered");
  });

  withServer("stops a statement that runs too long", async ({ database, expect }) => {
    expect(await database.db.execute("select pg_sleep(50)").catch(sqlState)).toBe("57014");
  });

  withServer("closes while the server is frozen", async ({ database, proxy, expect }) => {
    proxy.freeze();
    await expect(database.close()).resolves.toBeUndefined();
  });

  withServer("names the setting, and not the password, when it cannot connect", async ({ store, proxy, expect }) => {
    proxy.stop();
    const url = Object.assign(new URL(proxy.url), { password: "hunter2" }).href;
    const { message } = await openDatabase({ ...store, url, log }).catch((error) => error);
    expect(message).toContain("DATABASE_URL");
    expect(message).not.toContain("hunter2");
  });
});
