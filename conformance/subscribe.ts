// Precision and recall of subscribe's matcher, with no embedding model, on model-labelled conversations.

import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { packagePath } from "../src/base/package.ts";
import { readText } from "../src/base/settings/file.ts";
import { MemoryIndex } from "../src/memory/search/index.ts";
import { Coverage } from "../src/memory/subscribe/match/coverage.ts";
import { Matcher } from "../src/memory/subscribe/match/matcher.ts";

interface Conversation {
  memories: Record<string, string>;
  turns: Record<string, string[]>;
}

interface Trial {
  feeds: string[];
  wanted: string[];
}

const THRESHOLDS = [0.3, 0.5, 0.7];

/** In a transcript nearly every memory is wanted at some point, so a push counts only in a turn that names it. */
const WAYS: Record<string, (turns: Trial[]) => Trial[][]> = {
  "each turn alone": (turns) => turns.map((turn) => [turn]),
  "one transcript, a word at a time": (turns) => [
    turns.map(({ feeds, wanted }) => ({ feeds: feeds.flatMap((text) => text.split(" ")), wanted })),
  ],
};

function indexOf(memories: Conversation["memories"]): MemoryIndex {
  const index = new MemoryIndex();
  const rest = { user_id: null, session_id: null, profile_key: null, occurred_at: 0, created_at: 0 };
  for (const [id, content] of Object.entries(memories)) index.add({ id, content, kind: "insight", ...rest });
  return index;
}

async function measure(set: Conversation[], way: (typeof WAYS)[string], confidence_threshold: number): Promise<string> {
  const count = { right: 0, pushed: 0, wanted: 0 };
  for (const { memories, turns } of set) {
    const index = indexOf(memories);
    for (const subscription of way(Object.entries(turns).map(([text, wanted]) => ({ feeds: [text], wanted })))) {
      const matcher = new Matcher(new Coverage(), { confidence_threshold, kind_filter: [], time_scope_us: 0 });
      for (const { feeds, wanted } of subscription) {
        count.wanted += wanted.length;
        for (const text of feeds) {
          const matches = await matcher.feed(index, text);
          count.pushed += matches.length;
          count.right += matches.filter(({ memory }) => wanted.includes(memory.id)).length;
        }
      }
    }
  }
  const share = (whole: number): string => `${(count.right / whole).toFixed(2)} (${count.right}/${whole})`;
  return `    at ${confidence_threshold}: precision ${share(count.pushed)}, recall ${share(count.wanted)}`;
}

async function report(name: string): Promise<string[]> {
  const set: Conversation[] = parse(readText(packagePath(`conformance/subscribe/${name}.yaml`)));
  const lines = [`subscribe, ${name} set (model-labelled)`];
  for (const [title, way] of Object.entries(WAYS)) {
    lines.push(`  ${title}`);
    for (const threshold of THRESHOLDS) lines.push(await measure(set, way, threshold));
  }
  return lines;
}

/** It reports, and has no target to fall short of. */
export async function subscribe(): Promise<{ lines: string[]; ok: boolean }> {
  return { lines: [...(await report("development")), ...(await report("held-out"))], ok: true };
}

// Run alone, it keeps the held-out set out of sight, for tuning.
if (process.argv[1] === fileURLToPath(import.meta.url)) console.log((await report("development")).join("\n"));
