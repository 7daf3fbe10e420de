// Tells which freezes apply to a caller. What it knows is less than a second old, with or without Redis.

import type { Profile } from "../base/settings/profiles.ts";
import type { Availability } from "../store/availability.ts";
import type { Bus } from "../store/bus.ts";
import { BriefCache } from "../store/cache.ts";
import type { Db } from "../store/database.ts";
import { freezes } from "../store/schema/freezes.ts";
import { type Caller, observingProfile, samePerson } from "./caller.ts";
import { freezeOn, frozenError } from "./frozen.ts";

export type FreezeRow = typeof freezes.$inferSelect;

type Requester = Pick<Caller, "tenant" | "principal" | "profile">;

interface Deps {
  db: Db;
  bus: Bus;
  availability: Availability;
  settings: { profiles: Record<string, Profile> };
}

/** Freezes are few, so one read serves every tenant. */
const ALL = "all";

function appliesTo({ scope, name }: FreezeRow, { principal, profile }: Requester): boolean {
  return scope === "tool" || (scope === "profile" ? name === profile : samePerson(name, principal));
}

export class Freezes {
  readonly #deps: Deps;
  readonly #cache: BriefCache<Map<string, FreezeRow[]>>;
  #lastRead = new Map<string, FreezeRow[]>();

  constructor(deps: Deps) {
    this.#deps = deps;
    this.#cache = new BriefCache(deps.bus, "freezes");
  }

  /** By tenant. Call it every few seconds, so that an outage finds the latest known. */
  all(): Promise<Map<string, FreezeRow[]>> {
    return this.#cache.get(ALL, async () => {
      const byTenant = new Map<string, FreezeRow[]>();
      for (const freeze of await this.#deps.db.select().from(freezes)) {
        byTenant.set(freeze.tenant, [...(byTenant.get(freeze.tenant) ?? []), freeze]);
      }
      this.#lastRead = byTenant;
      return byTenant;
    });
  }

  /** Those on the caller, and on any tool. A profile that observes goes on without the database. */
  async applying(caller: Requester): Promise<FreezeRow[]> {
    const { availability, settings } = this.#deps;
    const all = await (observingProfile(settings.profiles, caller.profile)
      ? availability.unlessAway(
          () => this.all(),
          () => this.#lastRead,
        )
      : this.all());
    return all.get(caller.tenant)?.filter((freeze) => appliesTo(freeze, caller)) ?? [];
  }

  /**
   * Throws if a call that is about to leave is frozen. `tools` names those calls, and is asked only during a freeze.
   * If it fails, any freeze that applies stops them.
   */
  async confirm(caller: Requester, tools: () => string[] | Promise<string[]>): Promise<void> {
    const applying = await this.applying(caller);
    if (applying.length === 0) return;
    const freeze = await Promise.resolve()
      .then(tools)
      .then(
        (names) => freezeOn(applying, names),
        () => applying[0],
      );
    if (freeze) throw frozenError(freeze);
  }

  async refuseAny(caller: Requester): Promise<void> {
    const [freeze] = await this.applying(caller);
    if (freeze) throw frozenError(freeze);
  }

  /** Throws for a frozen agent with no profile, since nothing would judge its calls. */
  async admit(caller: Caller): Promise<void> {
    if (caller.profile !== null || !caller.roles.includes("agent")) return;
    const freeze = (await this.applying(caller)).find(({ scope }) => scope === "principal");
    if (freeze) throw frozenError(freeze);
  }

  /** Call it after a change has committed. */
  changed(): void {
    this.#cache.forget(ALL);
  }
}
