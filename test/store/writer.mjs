// Commits numbers to the embedded store until it is killed, and prints each once it is acknowledged.

import { createLog } from "../../dist/base/log.js";
import { openDatabase } from "../../dist/store/database.js";

const { db } = await openDatabase({ dataDir: process.argv[2], log: createLog("silent") });
await db.execute("create table numbers (n integer)");
for (let n = 1; ; n++) {
  await db.execute(`insert into numbers values (${n})`);
  console.log(n);
}
