// Parses the JSON inside texts, such as arguments and results, within limits that the texts share.

import { readJson, TooManyValues } from "../../base/json/read.ts";
import type { Limits } from "../../base/settings/limits.ts";

export type JsonLimits = Pick<Limits, "json_depth" | "json_values">;

const OPENS_JSON = /^\s*(?:[[{"\d]|-\d|true|false|null)/;

export class EmbeddedJson {
  /** Set once a text has been left unparsed for passing a limit. A rule that expects a value would overlook it. */
  excess: string | undefined;
  readonly #depth: number;
  #valuesLeft: number;

  constructor({ json_depth, json_values }: JsonLimits) {
    this.#depth = json_depth;
    this.#valuesLeft = json_values;
  }

  /** Anything but JSON text within the limits is given back as it is. */
  parse(text: unknown): unknown {
    if (typeof text !== "string" || !OPENS_JSON.test(text)) return text;
    try {
      const { value, values } = readJson(text, this.#depth, this.#valuesLeft);
      this.#valuesLeft -= values;
      return value;
    } catch (error) {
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
