// Reads a page of the queue. Arguments can be large, so only holds that are new or have changed are read whole.

import { type GatewayClient, pathOf, type Query } from "../../../api/client.ts";
import type { Hold, HoldProgress } from "../../../approvals/view.ts";
import type { Page } from "../../../store/page.ts";

/** Past this many, one request for the page is cheaper than one for each hold. */
const FEW = 10;

const marksOf = ({ status, caller_waiting, terms, votes }: HoldProgress): string =>
  JSON.stringify([status, caller_waiting, terms, votes]);

export async function readPage(client: GatewayClient, query: Query, earlier: Hold[]): Promise<Page<Hold>> {
  const { items, next_cursor } = await client.get<Page<HoldProgress>>("/v1/approvals/progress", query);
  const known = new Map(earlier.map((hold) => [hold.id, hold]));
  const current = (progress: HoldProgress): Hold | undefined => {
    const hold = known.get(progress.id);
    return hold && marksOf(hold) === marksOf(progress) ? hold : undefined;
  };
  if (items.filter((progress) => !current(progress)).length > FEW) {
    for (const hold of (await client.get<Page<Hold>>("/v1/approvals", query)).items) known.set(hold.id, hold);
  }
  const holds = items.map((progress) => current(progress) ?? client.get<Hold>(pathOf("approvals", progress.id)));
  return { items: await Promise.all(holds), next_cursor };
}
