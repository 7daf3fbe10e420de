// Tells which tenants' jobs have lately been so slow that other tenants should not queue behind them.

/** A job that takes no longer than this is not counted. */
export const QUICK_MS = 20;
/** The part of the shared thread's time that one tenant's slow jobs may take. */
const SHARE = 0.02;

/** A principal's lane begins with its tenant and a line break. The gateway's own work has no tenant. */
export function tenantOf(lane: string): string | undefined {
  const end = lane.indexOf("\n");
  return end < 0 ? undefined : lane.slice(0, end);
}

export class SlowTenants {
  /** When each tenant's slow time will have been made up for. */
  readonly #clearAt = new Map<string, number>();
  readonly #allowedMs: number;

  /** One job that runs out of its budget is enough to make a tenant slow. */
  constructor(budgetMs: number) {
    this.#allowedMs = (0.8 * budgetMs) / SHARE;
  }

  charge(tenant: string, tookMs: number): void {
    const now = performance.now();
    const clearAt = Math.max(now, this.#clearAt.get(tenant) ?? 0) + tookMs / SHARE;
    this.#clearAt.set(tenant, Math.min(clearAt, now + 5 * this.#allowedMs));
  }

  has(lane: string): boolean {
    if (this.#clearAt.size === 0) return false;
    const tenant = tenantOf(lane) ?? "";
    const leftMs = (this.#clearAt.get(tenant) ?? 0) - performance.now();
    if (leftMs <= 0) this.#clearAt.delete(tenant);
    return leftMs > this.#allowedMs;
  }
}
