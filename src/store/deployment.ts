import { newId } from "../base/ids.ts";
import type { Database } from "./database.ts";
import { exclusively } from "./exclusive.ts";
import { deployment } from "./schema/deployment.ts";

/** The same on every replica of one store, and different for every store. */
export function deploymentId(database: Database): Promise<string> {
  return database.transaction(async (tx) => {
    await exclusively(tx, "deployment");
    const [known] = await tx.select().from(deployment);
    const id = known?.id ?? newId("store");
    if (!known) await tx.insert(deployment).values({ id });
    return id;
  });
}
