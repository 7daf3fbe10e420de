// Writes schemas/ and docs/reference.md from what a running gateway says of itself.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { packagePath } from "../src/base/package.ts";
import { startGateway } from "../src/testing/gateway.ts";
import { leftOver, publishedFiles } from "./published/files.ts";

const gateway = await startGateway();
const { body: document } = await gateway.admin.get("/openapi.json").finally(() => gateway.close());
const files = publishedFiles(document);
mkdirSync(packagePath("schemas"), { recursive: true });
for (const path of leftOver(files)) rmSync(packagePath(path));
for (const [path, text] of files) writeFileSync(packagePath(path), text);
console.log(`Wrote ${files.size} files.`);
