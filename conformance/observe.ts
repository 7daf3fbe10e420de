// Replays every recorded exchange with no profile and under one that observes, and again with the database stopped.

import { join } from "node:path";
import { Rig, until } from "../faults/support/rig.ts";
import { startPostgres } from "../faults/support/services.ts";
import { type JsonObject, writeJson } from "../src/base/json/value.ts";
import type { UnjudgedRequests } from "../src/receipts/inventory/shapes.ts";
import type { VerdictCounts } from "../src/receipts/search.ts";
import { type Client, type Gateway, startGateway } from "../src/testing/index.ts";
import type { PartResult } from "./part.ts";
import { dataOf, type Exchange, parse, recordingsIn, resend, Tallies } from "./recorded.ts";

const PATHS = {
  "chat-completions.jsonl": "/v1/chat/completions",
  "responses.jsonl": "/v1/responses",
  "messages.jsonl": "/v1/messages",
};

const sameInOutage = (file: string): string => `in ${file} were the same with the database stopped, apart from memory`;

const answeredIn = (file: string): string => `in ${file} that got 200 with no profile got it too`;

interface Seen {
  status: number;
  /** The status, the type of the reply, and the bytes that the provider got. */
  around: string;
  text: string;
}

async function send(gateway: Gateway, client: Client, path: string, recording: Exchange): Promise<Seen> {
  const { status, headers, text } = await resend(gateway, client, path, recording);
  return {
    status,
    around: JSON.stringify([status, headers.get("content-type"), gateway.model.requests.map((sent) => sent.text)]),
    // These differ between any two requests.
    text: text.replace(/"request_id":"req_\w+"|"processing_time_ms":[\d.]+/g, '"varies":0'),
  };
}

/** Memory needs the database, so without it a chat completion says that memory is off. */
function lessMemory(text: string): string {
  const values = text.trimStart().startsWith("{") ? [parse(text)] : dataOf(text);
  return writeJson(values.map(({ memory_context, grounding, ...rest }: JsonObject) => rest));
}

async function replayTwice(dataFolder: string, rig: Rig): Promise<PartResult> {
  const files = Object.entries(PATHS).map(([file, path]) => ({
    file,
    path,
    recordings: recordingsIn(dataFolder, file),
  }));
  const postgres = await startPostgres(rig, join(rig.path, "postgres"));
  const profiles = { watch: { mode: "observe", bindings: { "*": { verdict: "block" } } } };
  const gateway = await startGateway({ settings: { database_url: postgres.url, profiles, log_level: "silent" } });
  rig.defer(() => gateway.close());
  const observing = await gateway.admin.newKey({ principal: "watched", roles: ["agent"], profile: "watch" });
  const unjudged = async (): Promise<UnjudgedRequests["items"]> =>
    (await gateway.admin.get("/v1/tools/unjudged")).body.items ?? [];

  const tallies = new Tallies();
  const replays: { line: number; file: string; plain: Seen; again(): Promise<Seen> }[] = [];
  for (const { file, path, recordings } of files) {
    for (const [at, recording] of recordings.entries()) {
      const again = (): Promise<Seen> => send(gateway, observing, path, recording);
      const [plain, observed] = [await send(gateway, gateway.agent, path, recording), await again()];
      const same = observed.around === plain.around && observed.text === plain.text;
      tallies.count(at + 1, `in ${file} were the same, byte for byte, as with no profile`, same);
      // Two equal failures are the same too.
      if (plain.status === 200) tallies.count(at + 1, answeredIn(file), observed.status === 200);
      replays.push({ line: at + 1, file, plain, again });
    }
  }
  // Closing waits for what is still being judged.
  await gateway.restart();
  const { outcomes }: VerdictCounts = (await gateway.admin.get("/v1/receipts/counts")).body;
  const receipts = outcomes.reduce((sum, { count }) => sum + count, 0);
  const causes = (await unjudged()).map(({ count, code }) => `${count} ${code}`).join(", ");
  const total = async (): Promise<number> => (await unjudged()).reduce((sum, { count }) => sum + count, 0);
  const before = await total();
  await observing.get("/v1/keys/self");

  await postgres.stop("SIGQUIT");
  let answered = 0;
  for (const { line, file, plain, again } of replays) {
    const { status, around, text } = await again();
    const same = around === plain.around && (text === plain.text || lessMemory(text) === lessMemory(plain.text));
    tallies.count(line, sameInOutage(file), same);
    if (status === 200) answered++;
  }
  await postgres.start();
  const counted = async (): Promise<number> => (await total()) - before;
  await until(`the outage's ${answered} requests to be counted`, async () => (await counted()) >= answered);

  const { lines, ok } = tallies.report("Observed", Object.keys(PATHS).map(answeredIn));
  const figures = [
    `Observed: ${receipts} calls got a receipt. Requests counted as not judged in full: ${causes || "none"}`,
    `Observed: ${answered} requests were answered with 200 in the outage, and ${await counted()} counted as not judged`,
  ];
  return { lines: [...lines, ...figures], ok: ok && receipts > 0 };
}

/** It starts a PostgreSQL of its own. */
export function observe(dataFolder: string): Promise<PartResult> {
  const rig = new Rig();
  return replayTwice(dataFolder, rig).finally(() => rig.close());
}
