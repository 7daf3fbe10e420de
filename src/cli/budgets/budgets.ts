// `countersign budgets`

import { windowText } from "../../console/wording.ts";
import type { Budget } from "../../judge/budgets/list.ts";
import { printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

export async function list(options: RemoteOptions & { name?: string; key?: string; limit: number }): Promise<void> {
  const { name, key, limit } = options;
  const page = await (await connect(options)).list<Budget>("/v1/budgets", { name, key }, limit);
  page.items.sort((a, b) => a.name.localeCompare(b.name) || a.key.localeCompare(b.key));
  if (options.json) return printJson(page);
  if (page.items.length === 0) return console.log(`No ${name || key ? "such " : ""}budget holds a charge.`);
  console.log(
    table(page.items, {
      name: (budget) => budget.name,
      key: (budget) => budget.key,
      used: (budget) => budget.used,
      limit: (budget) => budget.limit,
      remaining: (budget) => budget.remaining,
      window: (budget) => windowText(budget.window_seconds),
    }),
  );
  if (page.next_cursor) console.error("There are more. Raise --limit, or filter.");
}
