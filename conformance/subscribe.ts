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

interface Way {
  title: string;
  /** The trials of each subscription. */
  subscriptionsOf(turns: Trial[]): Trial[][];
  /** The held-out figures that the manual gives, by threshold. None may fall. */
  precision: number[];
  recall: number[];
}

const WAYS: Way[] = [
  {
    title: "each turn alone",
    subscriptionsOf: (turns) => turns.map((turn) => [turn]),
    precision: [0.68, 0.94, 1],
    recall: [0.85, 0.53, 0.17],
  },
  {
    // In a transcript nearly every memory is wanted at some point, so a push counts only in a turn that names it.
    title: "one transcript, a word at a time",
    subscriptionsOf: (turns) => [
      turns.map(({ feeds, wanted }) => ({ feeds: feeds.flatMap((text) => text.split(" ")), wanted })),
    ],
    precision: [0.73, 0.89, 0.85],
    recall: [0.73, 0.53, 0.18],
  },
];

function indexOf(memories: Conversation["memories"]): MemoryIndex {
  const index = new MemoryIndex();
  const rest = { user_id: null, session_id: null, profile_key: null, occurred_at: 0, created_at: 0 };
  for (const [id, content] of Object.entries(memories)) index.add({ id, content, kind: "insight", ...rest });
  return index;
}

async function measure(set: Conversation[], way: Way, confidence_threshold: number) {
  const count = { right: 0, pushed: 0, wanted: 0 };
  for (const { memories, turns } of set) {
    const index = indexOf(memories);
    for (const subscription of way.subscriptionsOf(
      Object.entries(turns).map(([text, wanted]) => ({ feeds: [text], wanted })),
    )) {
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
  const share = (whole: number): string => (count.right / whole).toFixed(2);
  const figure = (whole: number): string => `${share(whole)} (${count.right}/${whole})`;
  return {
    line: `    at ${confidence_threshold}: precision ${figure(count.pushed)}, recall ${figure(count.wanted)}`,
    precision: Number(share(count.pushed)),
    recall: Number(share(count.wanted)),
  };
}

async function report(name: string, hasTargets: boolean): Promise<{ lines: string[]; ok: boolean }> {
  const set: Conversation[] = parse(readText(packagePath(`conformance/subscribe/${name}.yaml`)));
  const lines = [`subscribe, ${name} set (model-labelled)`];
  let ok = true;
  for (const way of WAYS) {
    lines.push(`  ${way.title}`);
    for (const [at, threshold] of THRESHOLDS.entries()) {
      const { line, precision, recall } = await measure(set, way, threshold);
      const target = [way.precision[at], way.recall[at]] as [number, number];
      lines.push(hasTargets ? `${line} (target at least ${target.join(" and ")})` : line);
      ok &&= precision >= target[0] && recall >= target[1];
    }
  }
  return { lines, ok };
}

export async function subscribe(): Promise<{ lines: string[]; ok: boolean }> {
  const [development, heldOut] = [await report("development", false), await report("held-out", true)];
  return { lines: [...development.lines, ...heldOut.lines], ok: heldOut.ok };
}

// Run alone, it keeps the held-out set out of sight, for tuning.
if (process.argv[1] === fileURLToPath(import.meta.url))
  console.log((await report("development", false)).lines.join("\n"));
