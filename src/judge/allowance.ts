// Bounds what one request can make the judge write: each call's input repeats the request's metadata and facts.

import type { Limits } from "../config/limits.ts";
import { CountersignError } from "../errors.ts";

export class Allowance {
  readonly #limit: number;
  #spent = 0;

  constructor({ input_characters }: Limits) {
    this.#limit = input_characters;
  }

  spend(text: string): void {
    this.#spent += text.length;
    this.check();
  }

  check(): void {
    if (this.#spent <= this.#limit) return;
    const message = `The rules' input for these calls is longer than ${this.#limit} characters (limits.input_characters).`;
    throw new CountersignError("limit_exceeded", message);
  }
}
