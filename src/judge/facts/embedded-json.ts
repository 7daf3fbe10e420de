// Parses the JSON that calls and results carry as text, within limits that all the texts share.

import { readJson, TooManyValues } from "../../base/json/read.ts";
import type { Limits } from "../../base/settings/limits.ts";

export type JsonLimits = Pick<Limits, "json_depth" | "json_values">;

const OPENS_JSON = /^\s*(?:[[{"\d]|-\d|true|false|null)/;
const MOST_VALUES_A_CHARACTER = 5;

export class EmbeddedJson {
  /** Set once a text has been left unparsed for passing a limit. A rule that expects a value would overlook it. */
  excess: string | undefined;
  values = 0;
  /** With a limit of this many values or more, every text so far would have read the same. */
  valuesNeeded = 0;
  readonly #limits: JsonLimits;

  constructor(limits: JsonLimits) {
    this.#limits = limits;
  }

  get #valuesLeft(): number {
    return this.#limits.json_values - this.values;
  }

  /** Anything but JSON text within the limits is given back as it is. */
  parse(text: unknown): unknown {
    if (typeof text !== "string" || !OPENS_JSON.test(text)) return text;
    try {
      const { value, values } = readJson(text, this.#limits.json_depth, this.#valuesLeft);
      this.values += values;
      this.valuesNeeded = Math.max(this.valuesNeeded, this.values);
      return value;
    } catch (error) {
      this.valuesNeeded = Math.max(this.valuesNeeded, this.values + (text.length + 1) * MOST_VALUES_A_CHARACTER);
      if (error instanceof TooManyValues) this.excess ??= "too many values (limits.json_values)";
      else if (error instanceof RangeError && this.#mayBeJson(text)) {
        this.excess ??= "too many levels (limits.json_depth)";
      }
      return text;
    }
  }

  /** Depth is found by counting brackets, which other texts have too: each colour in a log opens one. */
  #mayBeJson(text: string): boolean {
    try {
      readJson(text, Number.POSITIVE_INFINITY, this.#valuesLeft);
      return true;
    } catch (error) {
      return !(error instanceof SyntaxError);
    }
  }
}
