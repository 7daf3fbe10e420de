// The rows of the queue. A row keeps its place until the reader refreshes, so nothing moves under a finger.

import { type GatewayClient, pathOf, type Query } from "../../../api/client.ts";
import type { Hold, HoldProgress } from "../../../approvals/view.ts";
import type { Page } from "../../../store/page.ts";

export interface Rows {
  holds: Hold[];
  /** Holds of the latest page that there was no room for. */
  unseen: number;
  /** The cursor of the holds that come after the rows. */
  next: string | null;
  /** The latest page. */
  listed: Hold[];
}

export const PAGE_SIZE = 50;
export const MAX_ROWS = 500;
const SPOT_CHECKS = 5;

export const byAge = (a: Hold, b: Hold): number => (a.id < b.id ? -1 : 1);

/** Splits holds into the calls that the model made together, keeping their order. */
export function choicesOf(holds: Hold[]): Hold[][] {
  const choices: Hold[][] = [];
  for (const hold of holds) {
    const last = choices.at(-1);
    if (last?.[0]?.choice_id === hold.choice_id) last.push(hold);
    else choices.push([hold]);
  }
  return choices;
}

/** Oldest first, with the calls of each choice next to each other. */
function inOrder(holds: Hold[]): Hold[] {
  const choices = new Map<string, Hold[]>();
  for (const hold of holds.toSorted(byAge)) choices.set(hold.choice_id, [...(choices.get(hold.choice_id) ?? []), hold]);
  return [...choices.values()].flat();
}

/** A list that runs oldest first grows at its end. One that runs newest first cannot grow. */
export function mergeRows(
  order: "oldest" | "newest",
  earlier: Rows | undefined,
  page: Page<Hold>,
  reread: Hold[],
): Rows {
  const listed = page.items;
  if (!earlier?.holds.length) {
    const holds = inOrder(page.items);
    return {
      holds: order === "oldest" ? holds : choicesOf(holds).reverse().flat(),
      unseen: 0,
      next: page.next_cursor,
      listed,
    };
  }
  const latest = new Map([...page.items, ...reread].map((hold) => [hold.id, hold]));
  const shown = new Set(earlier.holds.map(({ id }) => id));
  const arrived = inOrder(page.items.filter(({ id }) => !shown.has(id)));
  const added = order === "oldest" ? arrived.slice(0, Math.max(0, MAX_ROWS - shown.size)) : [];
  return {
    holds: [...earlier.holds.map((hold) => latest.get(hold.id) ?? hold), ...added],
    unseen: arrived.length - added.length,
    next: order === "oldest" ? page.next_cursor : earlier.next,
    listed,
  };
}

/**
 * The rows that the page does not cover and that may have changed: those named by an event or just gone from the
 * page, and a few others at random, since events are missed while the tab is hidden or the gateway is away.
 */
export function staleRows(earlier: Rows | undefined, page: Page<Hold>, changed: ReadonlySet<string>): Hold[] {
  if (!earlier) return [];
  const listed = new Set(page.items.map(({ id }) => id));
  const open = earlier.holds.filter(({ id, finished_at }) => !listed.has(id) && finished_at === null);
  return open.filter(
    ({ id }) =>
      changed.has(id) || earlier.listed.some((hold) => hold.id === id) || Math.random() * open.length < SPOT_CHECKS,
  );
}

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
