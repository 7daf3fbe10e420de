// Loaded into a gateway's own process, which then ends rather than send a reply that does not fit the OpenAPI document.

import { subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";
import { ReplyChecker } from "../../dist/testing/replies.js";

const document = JSON.parse(readFileSync(new URL("../../schemas/openapi.json", import.meta.url), "utf8"));
const checker = new ReplyChecker(document, (mismatch) => {
  console.error(mismatch);
  process.exit(1);
});
subscribe("http.server.request.start", ({ request, response }) => checker.watch(request, response));
