// A gateway on a fresh store: the embedded one, or PostgreSQL with TEST_STORE=postgres.

import { afterAll, beforeEach } from "vitest";
import { startGateway } from "../../src/testing/gateway.ts";
import { freshStore } from "./database.ts";

export async function openGateway(settings = {}, model = undefined) {
  const store = await freshStore();
  const place = { data_dir: store.dataDir, database_url: store.url };
  const gateway = await startGateway({ settings: { ...place, ...settings }, model, checkReplies: true }).catch(
    async (error) => {
      await store.remove();
      throw error;
    },
  );
  const close = gateway.close;
  gateway.close = () => close().finally(store.remove);
  return gateway;
}

/** One for the whole file: `const gateway = await useGateway(...)` at its top. The model is reset for each test. */
export async function useGateway(settings = {}, model = undefined) {
  const gateway = await openGateway(settings, model);
  beforeEach(() => gateway.model.reset());
  afterAll(() => gateway.close());
  return gateway;
}
