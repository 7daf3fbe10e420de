import { afterAll, expect, test, vi } from "vitest";
import { InventoryWriter } from "../../src/receipts/inventory/writer.ts";
import { openDatabase } from "../../src/store/database.ts";
import { seenTools } from "../../src/store/schema/inventory.ts";
import { freshStore } from "../support/database.ts";

const store = await freshStore();
const { db, close } = await openDatabase(store);
afterAll(() => close().finally(store.remove));

const listOf = (description, length) =>
  Array.from({ length }, (_, at) => ({ name: `tool_${at}`, kind: "function", description }));
const descriptionsIn = async (tenant) =>
  (await db.select().from(seenTools)).filter((row) => row.tenant === tenant).map((row) => row.definition.description);

test("lists that define the same tools differently are each read once, and the latest is stored", async () => {
  const [writer, owner] = [new InventoryWriter(db), { tenant: "a", profile: "p" }];
  const [first, second] = [listOf("first", 450), listOf("second", 450)];
  const read = vi.fn((list) => list);
  for (const list of [first, second, first, second, first]) writer.addTools(owner, list, () => read(list));
  await writer.flush();
  expect(read).toHaveBeenCalledTimes(2);
  expect(await descriptionsIn("a")).toEqual(Array(450).fill("first"));
});

test("a definition that changes during a flush waits for the next", async () => {
  const [writer, owner] = [new InventoryWriter(db), { tenant: "b", profile: "p" }];
  const offer = (list) => writer.addTools(owner, list, () => list);
  offer(listOf("first", 1));
  const flushing = writer.flush();
  offer(listOf("second", 1));
  await flushing;
  expect(await descriptionsIn("b")).toEqual(["first"]);
  await writer.flush();
  expect(await descriptionsIn("b")).toEqual(["second"]);
});
