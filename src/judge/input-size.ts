// Bounds what one request can make the judge write: each call's input repeats the request's metadata and facts.

import { CountersignError } from "../base/errors.ts";
import type { Limits } from "../base/settings/limits.ts";

export class InputSizeLimit {
  readonly #limit: number;
  readonly #reserve: ((characters: number) => void) | undefined;
  #spent = 0;
  #refusal: unknown;

  /** `reserve` throws when the heap that all requests share has no room for that much more. */
  constructor({ input_characters }: Limits, reserve?: (characters: number) => void) {
    this.#limit = input_characters;
    this.#reserve = reserve;
  }

  spend(characters: number): void {
    this.#spent += characters;
    this.check();
    try {
      this.#reserve?.(characters);
    } catch (refusal) {
      this.#refusal = refusal;
      throw refusal;
    }
  }

  check(): void {
    if (this.#refusal) throw this.#refusal;
    if (this.#spent <= this.#limit) return;
    const message = `The rules' input for these calls is longer than ${this.#limit} characters (limits.input_characters).`;
    throw new CountersignError("limit_exceeded", message);
  }
}
