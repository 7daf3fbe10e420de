// A map for what a request holds while it runs.

/**
 * A long-lived `Map` keeps its outgrown tables until the next full collection, and with them all that their values
 * reach. This one lets go of a value when it is deleted, so that a finished request is collected while that is cheap.
 */
export class InFlight<K, V> {
  readonly #cells = new Map<K, { value: V | undefined }>();

  has(key: K): boolean {
    return this.#cells.has(key);
  }

  get(key: K): V | undefined {
    return this.#cells.get(key)?.value;
  }

  set(key: K, value: V): void {
    this.#cells.set(key, { value });
  }

  delete(key: K): boolean {
    const cell = this.#cells.get(key);
    if (cell) cell.value = undefined;
    return this.#cells.delete(key);
  }

  values(): V[] {
    return Array.from(this.#cells.values(), ({ value }) => value as V);
  }
}
