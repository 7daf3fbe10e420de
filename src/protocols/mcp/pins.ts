// Pins a server's tool definitions. The model reads them as instructions, so a change waits for an admin.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, type SQL } from "drizzle-orm";
import { CountersignError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { digestOf } from "../../base/json/canonical.ts";
import { AnyObject, Closed, MapOf, Nullable, OneOf } from "../../base/json/shape.ts";
import type { Ledger } from "../../receipts/ledger.ts";
import type { Bus } from "../../store/bus.ts";
import { BriefCache } from "../../store/cache.ts";
import type { Db } from "../../store/database.ts";
import { mcpPins } from "../../store/schema/mcp.ts";
import { exclusively } from "../../store/sql.ts";
import { type ListedTool, listedTool, type ToolList } from "./tools.ts";
import type { Server } from "./transport.ts";

export const ServerTools = Closed({
  name: Type.String(),
  error: Nullable(Type.String(), { description: "Why the server could not be asked. The rest is as last seen." }),
  tools: Type.Array(
    Closed({
      name: Type.String(),
      status: OneOf(["pinned", "changed", "added"]),
      digest: Type.String({ description: "Of `definition`." }),
      definition: AnyObject({ description: "As the server last offered it." }),
      pinned_definition: Nullable(AnyObject()),
    }),
  ),
});
export type ServerTools = Static<typeof ServerTools>;

export const AcceptTools = Closed({
  tools: MapOf(Type.String(), { minProperties: 1, description: "The `digest` that was read, by the tool's name." }),
});
export type AcceptTools = Static<typeof AcceptTools>;

/** Announces the name of a server whose pins have changed. */
export const PINS_CHANNEL = "mcp-pins";

interface PinState {
  pinned: Map<string, ListedTool>;
  changed: Map<string, ListedTool>;
}

const rowOf = ({ tenant, name }: Server): SQL | undefined => and(eq(mcpPins.tenant, tenant), eq(mcpPins.server, name));

const toolsIn = (definitions: unknown): Map<string, ListedTool> =>
  new Map((definitions as ListedTool["definition"][]).map((definition) => [definition.name, listedTool(definition)]));

const digestsIn = (tools: ToolList): string[] => Array.from(tools.values(), ({ digest }) => digest);

async function readState(db: Db, server: Server): Promise<PinState | undefined> {
  const [found] = await db.select().from(mcpPins).where(rowOf(server));
  return found && { pinned: toolsIn(found.pinned), changed: toolsIn(found.changed) };
}

/** A tool that this list lacks stays as it was, since a server may offer different clients different tools. */
function afterListing(state: PinState | undefined, listed: ToolList, most: number): PinState {
  if (!state) return { pinned: new Map(listed), changed: new Map() };
  const others = [...state.changed].filter(([name]) => !listed.has(name));
  const differing = [...listed].filter(([name, { digest }]) => state.pinned.get(name)?.digest !== digest);
  return { pinned: state.pinned, changed: new Map([...others, ...differing].slice(-most)) };
}

function afterAccepting(state: PinState | undefined, accepted: AcceptTools["tools"]): PinState {
  const [pinned, changed] = [new Map(state?.pinned), new Map(state?.changed)];
  for (const [name, digest] of Object.entries(accepted)) {
    const tool = changed.get(name) ?? pinned.get(name);
    if (tool?.digest !== digest) {
      const message = `The server does not offer ${JSON.stringify(name)} with that digest. Read its tools again.`;
      throw new CountersignError("digest_mismatch", message);
    }
    pinned.set(name, tool);
    changed.delete(name);
  }
  return { pinned, changed };
}

function viewOf(state: PinState | undefined): ServerTools["tools"] {
  return Array.from(new Map([...(state?.pinned ?? []), ...(state?.changed ?? [])]), ([name, tool]) => {
    const pinned = state?.pinned.get(name);
    const status = pinned ? (pinned.digest === tool.digest ? "pinned" : "changed") : "added";
    return {
      name,
      status,
      digest: tool.digest,
      definition: tool.definition,
      pinned_definition: pinned?.definition ?? null,
    };
  });
}

export class Pins {
  readonly #db: Db;
  readonly #ledger: Ledger;
  readonly #digests: BriefCache<ReadonlySet<string> | undefined>;
  readonly #reviewed = new WeakSet<ToolList>();
  /** By server, each digest that this replica has seen pinned: when it found that replaced, or undefined if it has not. */
  readonly #replaced = new Map<string, Map<string, number | undefined>>();

  constructor({ db, bus, ledger }: { db: Db; bus: Bus; ledger: Ledger }) {
    this.#db = db;
    this.#ledger = ledger;
    this.#digests = new BriefCache(bus, PINS_CHANNEL);
  }

  /** The digests that are pinned. A server's first list is pinned here, and a later difference is kept for an admin. */
  async review(server: Server, listed: ToolList): Promise<ReadonlySet<string>> {
    const pinned = await this.#pinned(server);
    if (pinned && this.#reviewed.has(listed)) return pinned;
    const isKnown = pinned && digestsIn(listed).every((digest) => pinned.has(digest));
    const current = isKnown ? pinned : this.#notePinned(server, digestsIn((await this.#record(server, listed)).pinned));
    this.#reviewed.add(listed);
    return current;
  }

  /** The digests that were pinned, and that an admin has replaced since that reading of `performance.now`. */
  async replacedSince(server: Server, time: number): Promise<string[]> {
    await this.#pinned(server);
    const replaced: string[] = [];
    for (const [digest, at] of this.#replaced.get(server.name) ?? []) if (at && at > time) replaced.push(digest);
    return replaced;
  }

  /** `listed` is what the server offers now, if it could be asked. */
  async view(server: Server, listed: ToolList | undefined): Promise<ServerTools["tools"]> {
    return viewOf(await (listed ? this.#record(server, listed) : readState(this.#db, server)));
  }

  /** Accepts all of them or none. `by` is the admin's principal. */
  async accept(server: Server, { tools }: AcceptTools, by: string): Promise<ServerTools["tools"]> {
    return viewOf(await this.#change(server, by, (state) => afterAccepting(state, tools)));
  }

  #pinned(server: Server): Promise<ReadonlySet<string> | undefined> {
    return this.#digests.get(server.name, async () => {
      const [found] = await this.#db.select({ digests: mcpPins.digests }).from(mcpPins).where(rowOf(server));
      return found && this.#notePinned(server, found.digests as string[]);
    });
  }

  #notePinned({ name }: Server, digests: string[]): ReadonlySet<string> {
    const pinned = new Set(digests);
    const seen = this.#replaced.get(name) ?? new Map<string, number | undefined>();
    for (const [digest, at] of seen) if (!pinned.has(digest)) seen.set(digest, at ?? performance.now());
    for (const digest of pinned) seen.set(digest, undefined);
    this.#replaced.set(name, seen);
    return pinned;
  }

  #record(server: Server, listed: ToolList): Promise<PinState> {
    return this.#change(server, null, (state) => afterListing(state, listed, server.limits.tools));
  }

  async #change(server: Server, by: string | null, step: (state: PinState | undefined) => PinState): Promise<PinState> {
    const { tenant, name, log } = server;
    const same = (a: ToolList | undefined, b: ToolList): boolean => !!a && `${digestsIn(a)}` === `${digestsIn(b)}`;
    const definitions = (tools: ToolList): unknown[] => Array.from(tools.values(), ({ definition }) => definition);
    const { before, after } = await this.#ledger.transact(async (tx, writes) => {
      await exclusively(tx, JSON.stringify([PINS_CHANNEL, tenant, name]));
      const before = await readState(tx, server);
      const after = step(before);
      if (same(before?.pinned, after.pinned) && same(before?.changed, after.changed)) return { before, after };
      const digests = digestsIn(after.pinned);
      const values = { digests, pinned: definitions(after.pinned), changed: definitions(after.changed) };
      await tx
        .insert(mcpPins)
        .values({ tenant, server: name, ...values })
        .onConflictDoUpdate({ target: [mcpPins.tenant, mcpPins.server], set: values });
      if (!same(before?.pinned, after.pinned)) {
        const claims = { server: name, tools_digest: digestOf(digests.toSorted().join()), by };
        writes.entries.push({ id: newId("pin"), tenant, kind: "pin", claims });
      }
      return { before, after };
    });
    if (!same(before?.pinned, after.pinned)) this.#digests.forget(name);
    if (by === null && after.changed.size > 0 && !same(before?.changed, after.changed)) {
      log.warn({ server: name, tools: after.changed.size }, "an MCP server's tools changed; see countersign mcp list");
    }
    return after;
  }
}
