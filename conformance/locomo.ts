// Stores LoCoMo's conversations through the gateway, and counts how much of each question's evidence a search finds.

import { join } from "node:path";
import { readText } from "../src/base/settings/file.ts";
import type { Client } from "../src/testing/client.ts";
import { startGateway } from "../src/testing/gateway.ts";

interface Turn {
  speaker: string;
  dia_id: string;
  text: string;
  blip_caption?: string;
}

interface Sample {
  sample_id: string;
  conversation: Record<string, Turn[] | string>;
  qa: { question: string; evidence: string[]; category: number }[];
}

const TARGET = 0.8;
const LIMIT = 10;
const BATCH = 1000;

async function post(client: Client, path: string, body: object) {
  const answer = await client.post(path, body);
  if (answer.status >= 300) throw new Error(`${path} answered ${answer.status}: ${answer.text}`);
  return answer.body;
}

/** From "1:56 pm on 8 May, 2023". */
function timeOf(written: string): string {
  const [time, date] = written.split(" on ");
  return new Date(`${date} ${time} UTC`).toISOString();
}

/** For each question of categories 1 to 4, the share of its evidence turns among the results. */
async function recalls(client: Client, { sample_id: user_id, conversation, qa }: Sample): Promise<number[]> {
  const turns = Object.entries(conversation).flatMap(([session_id, value]) =>
    Array.isArray(value) ? value.map((turn) => ({ ...turn, session_id })) : [],
  );
  const memories = turns.map(({ speaker, text, blip_caption, session_id }) => ({
    content: `${speaker}: ${text}${blip_caption ? ` [${blip_caption}]` : ""}`,
    session_id,
    occurred_at: timeOf(conversation[`${session_id}_date_time`] as string),
  }));
  const ids: string[] = [];
  for (let at = 0; at < memories.length; at += BATCH) {
    const batch = { user_id, memories: memories.slice(at, at + BATCH) };
    ids.push(...(await post(client, "/v1/memories/batch", batch)).memory_ids);
  }
  const shares: number[] = [];
  for (const { question, evidence, category } of qa) {
    if (category > 4 || evidence.length === 0) continue;
    const { results } = await post(client, "/v1/search", { user_id, query: question, limit: LIMIT });
    const found = results.map(({ memory_id }: { memory_id: string }) => turns[ids.indexOf(memory_id)]?.dia_id);
    shares.push(evidence.filter((id) => found.includes(id)).length / evidence.length);
  }
  return shares;
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

/** `dataFolder` holds `locomo/conversations.json`. */
export async function locomo(dataFolder: string): Promise<{ lines: string[]; ok: boolean }> {
  const samples: Sample[] = JSON.parse(readText(join(dataFolder, "locomo", "conversations.json")));
  const gateway = await startGateway();
  try {
    const all: number[] = [];
    const lines: string[] = [];
    for (const sample of samples) {
      const shares = await recalls(gateway.agent, sample);
      all.push(...shares);
      lines.push(`  ${sample.sample_id}: ${mean(shares).toFixed(3)} over ${shares.length} questions`);
    }
    const summary =
      `LoCoMo: evidence recall at ${LIMIT} is ${mean(all).toFixed(3)} over ${all.length} questions, ` +
      `with no embedding model (target at least ${TARGET})`;
    return { lines: [summary, ...lines], ok: mean(all) >= TARGET };
  } finally {
    await gateway.close();
  }
}
