// Finds a request's session, stores sessions for all replicas, and bounds this replica's sessions and processes.

import { randomUUID } from "node:crypto";
import { eq, sql } from "drizzle-orm";
import { CountersignError } from "../../base/errors.ts";
import { type JsonObject, writeJson } from "../../base/json/value.ts";
import type { UnlessAway } from "../../store/availability.ts";
import type { Bus } from "../../store/bus.ts";
import { BriefCache } from "../../store/cache.ts";
import { type Clock, secondsAfter } from "../../store/clock.ts";
import type { Db } from "../../store/database.ts";
import { mcpSessions } from "../../store/schema/mcp.ts";
import { type Handshake, Session } from "./session.ts";
import type { Server } from "./transport.ts";

/** A session that is not used for this long is forgotten. */
const KEPT_SECONDS = 7 * 86_400;
/** A session's expiry is moved at most this often, so it also tells when the session was last used. */
const RENEW_SECONDS = 60;
/** Times `mcp.sessions_per_principal`. Each replica has its own connected sessions, and few clients end theirs. */
const STORED_FACTOR = 10;
const MAX_HANDSHAKE = 64 * 1024;
const SESSION_ID = /^[\da-f-]{36}$/;
const ENDED_CHANNEL = "mcp-session-ended";

type Stored = typeof mcpSessions.$inferSelect;

const ownerOf = ({ server, principal }: Pick<Session, "server" | "principal">): string =>
  `${server.tenant}\n${principal}`;

/** The longest idle of the principal with the most processes, so that one principal's sessions displace its own. */
function idlestOf(running: Session[]): Session | undefined {
  const counts = new Map<string, number>();
  for (const session of running) counts.set(ownerOf(session), (counts.get(ownerOf(session)) ?? 0) + 1);
  const share = (session: Session): number => counts.get(ownerOf(session)) ?? 0;
  return running.filter(({ idleMs }) => idleMs >= 0).sort((a, b) => share(b) - share(a) || b.idleMs - a.idleMs)[0];
}

export class McpSessions {
  readonly #db: Db;
  readonly #clock: Clock;
  readonly #stored: BriefCache<Stored | undefined>;
  /** By id, or by server and principal for stateless requests. */
  readonly #live = new Map<string, Session>();
  /** The same, by tenant and principal first. */
  readonly #owned = new Map<string, Map<string, Session>>();
  /** Those that were given room for a process. */
  readonly #running = new Set<Session>();
  readonly #ending = new Set<Promise<void>>();
  /** Sessions that began while the database was away, by id. Each is stored when it is next used. */
  readonly #unstored = new Map<string, Stored>();
  #begun = 0;
  #closed = false;

  constructor({ db, bus, clock }: { db: Db; bus: Bus; clock: Clock }) {
    this.#db = db;
    this.#clock = clock;
    this.#stored = new BriefCache(bus, ENDED_CHANNEL);
    bus.subscribe(ENDED_CHANNEL, (id) => this.#drop(id));
  }

  /** On this replica. */
  get all(): Iterable<Session> {
    return this.#live.values();
  }

  local(id: string): Session | undefined {
    return this.#live.get(id);
  }

  stateless(server: Server, principal: string): Session {
    const key = `${server.name}\n${principal}`;
    return this.#live.get(key) ?? this.#add(key, server, principal);
  }

  /** Makes the client's handshake with the server. */
  async begin(server: Server, principal: string, params: JsonObject, unlessAway: UnlessAway): Promise<Session> {
    if (writeJson(params).length > MAX_HANDSHAKE) {
      throw new CountersignError("limit_exceeded", `The params of initialize are over ${MAX_HANDSHAKE} characters.`);
    }
    const id = randomUUID();
    const session = this.#add(id, server, principal, { params });
    try {
      await session.using(async () => {
        await session.connect();
        const owner = { tenant: server.tenant, principal, server: server.name };
        const expires_at = secondsAfter(this.#clock.now(), KEPT_SECONDS);
        const row = { id, ...owner, handshake: session.handshake, expires_at };
        await unlessAway(
          async () => {
            // It reads the whole table, so it is done for all principals at once, and seldom.
            if (this.#begun++ % server.limits.sessions_per_principal === 0) await this.#forgetSurplus(server);
            await this.#store(row);
          },
          () => void this.#unstored.set(id, row),
        );
      });
      return session;
    } catch (error) {
      this.#drop(id);
      throw error;
    }
  }

  /** Another principal's session is not found, like one that has ended. */
  async find(server: Server, principal: string, id: string, unlessAway: UnlessAway): Promise<Session> {
    const load = (): Promise<Stored | undefined> => this.#stored.get(id, () => this.#load(id));
    const local = (): Partial<Stored> | undefined => {
      const live = this.#live.get(id);
      return live && { tenant: live.server.tenant, principal: live.principal, server: live.server.name };
    };
    const stored = SESSION_ID.test(id) ? await unlessAway(load, local) : undefined;
    if (stored?.tenant !== server.tenant || stored.principal !== principal || stored.server !== server.name) {
      throw new CountersignError("not_found", "No such MCP session. Send initialize to begin another.");
    }
    return this.#live.get(id) ?? this.#add(id, server, principal, stored.handshake as Handshake);
  }

  /** On every replica. */
  async end(session: Session, unlessAway: UnlessAway): Promise<void> {
    const id = session.id as string;
    await unlessAway(
      async () => void (await this.#db.delete(mcpSessions).where(eq(mcpSessions.id, id))),
      () => {},
    );
    if (session.handshake?.shared) {
      const connection = await Promise.resolve(session.connect()).catch(() => undefined);
      await connection?.http?.endSession();
    }
    this.#stored.forget(id);
  }

  /** Ends the processes and connections that have been idle for too long. */
  endIdle(): void {
    for (const [key, session] of this.#live) {
      if (session.idleMs < session.server.limits.idle_seconds * 1000 || session.isWatching) continue;
      if (session.standalone) void session.disconnect();
      else this.#drop(key);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const key of this.#live.keys()) this.#drop(key);
    await Promise.all(this.#ending);
  }

  #add(key: string, server: Server, principal: string, handshake?: Handshake): Session {
    if (this.#closed) throw new CountersignError("overloaded", "The gateway is shutting down.");
    const owner = ownerOf({ server, principal });
    const own = this.#owned.get(owner) ?? new Map<string, Session>();
    if (own.size >= server.limits.sessions_per_principal) this.#makeRoomForSession(own);
    const session = new Session({
      ...(handshake && { id: key, handshake }),
      server,
      principal,
      makeRoom: (wanting) => this.#makeRoomForProcess(wanting),
      renewed: async (renewed) =>
        this.#db.update(mcpSessions).set({ handshake: renewed }).where(eq(mcpSessions.id, key)),
    });
    this.#live.set(key, session);
    this.#owned.set(owner, own.set(key, session));
    return session;
  }

  #drop(key: string): void {
    const session = this.#live.get(key);
    if (!session) return;
    this.#live.delete(key);
    const own = this.#owned.get(ownerOf(session));
    own?.delete(key);
    if (own?.size === 0) this.#owned.delete(ownerOf(session));
    this.#unstored.delete(key);
    this.#running.delete(session);
    const ending = session.end().finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
  }

  async #store(row: Stored): Promise<void> {
    await this.#db.insert(mcpSessions).values(row).onConflictDoNothing();
    this.#unstored.delete(row.id);
  }

  async #load(id: string): Promise<Stored | undefined> {
    const unstored = this.#unstored.get(id);
    if (unstored) await this.#store(unstored);
    const [stored] = await this.#db.select().from(mcpSessions).where(eq(mcpSessions.id, id));
    const renewal = secondsAfter(this.#clock.now(), KEPT_SECONDS);
    if (stored && secondsAfter(stored.expires_at, RENEW_SECONDS) < renewal) {
      await this.#db.update(mcpSessions).set({ expires_at: renewal }).where(eq(mcpSessions.id, id));
    }
    return stored;
  }

  /** Erases each principal's longest unused sessions past the bound, but none that is connected here. */
  async #forgetSurplus({ limits }: Server): Promise<void> {
    const connected = Array.from(this.#live.values(), ({ id }) => id).filter((id) => id !== undefined);
    await this.#db.execute(sql`
      with ranked as (
        select id, row_number() over (partition by tenant, principal order by expires_at desc) as place from mcp_sessions
      ), surplus as (
        select id from ranked where place > ${STORED_FACTOR * limits.sessions_per_principal}::bigint
        except select unnest(${sql.param(connected)}::text[])
      )
      delete from mcp_sessions
      where id in (select id from mcp_sessions where id in (select id from surplus) for update skip locked)`);
  }

  /** The session that makes room stays in the store, so its next request connects it again. */
  #makeRoomForSession(own: Map<string, Session>): void {
    let idlest: { key: string; idleMs: number } | undefined;
    for (const [key, { idleMs, standalone }] of own) {
      if (!standalone && idleMs > (idlest?.idleMs ?? -1)) idlest = { key, idleMs };
    }
    if (!idlest) {
      const message = `All ${own.size} MCP sessions of this principal are in use (mcp.sessions_per_principal).`;
      throw new CountersignError("overloaded", message);
    }
    this.#drop(idlest.key);
  }

  async #makeRoomForProcess(wanting: Session): Promise<void> {
    const { processes } = wanting.server.limits;
    for (const session of this.#running) if (session === wanting || !session.hasProcess) this.#running.delete(session);
    const full = this.#running.size >= processes;
    const displaced = full ? idlestOf([...this.#running]) : undefined;
    if (full && !displaced) {
      throw new CountersignError("overloaded", `All ${processes} MCP server processes are busy (mcp.processes).`);
    }
    this.#running.add(wanting);
    if (!displaced) return;
    this.#running.delete(displaced);
    await displaced.disconnect();
  }
}
