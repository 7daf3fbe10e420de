// Most chunks repeat the one before with other words in one string. Knowing that saves parsing them.

import { isEmpty } from "../../../base/json/lenient.ts";
import { type Chunk, deltaOf } from "./chunk.ts";

const TEXT_FIELDS = new Set(["content", "reasoning", "reasoning_content"]);
/** OpenAI ends each chunk with random letters, to hide the length of its token. */
const PADDING = /,"obfuscation":"\w*"\}$/;
const UNESCAPED = /^[ !#-[\]-\uffff]*$/;

export class Pattern {
  readonly index: number;
  readonly field: string;
  readonly #before: string;
  readonly #after: string;
  readonly #padded: boolean;

  private constructor(index: number, field: string, before: string, after: string) {
    this.index = index;
    this.field = field;
    this.#before = before;
    this.#after = after.replace(PADDING, "");
    this.#padded = this.#after !== after;
  }

  /** The pattern of a chunk that carries one piece of text for one choice, and nothing else. */
  static of({ text, choices: [choice, other], finishes }: Chunk): Pattern | undefined {
    if (!choice || other || finishes || !Number.isSafeInteger(choice.index)) return undefined;
    const delta = deltaOf(choice);
    const [field = "", more] = Object.keys(delta).filter((key) => key !== "role" && !isEmpty(delta[key]));
    if (more !== undefined || !TEXT_FIELDS.has(field) || typeof delta[field] !== "string") return undefined;
    // With no escape in the text, a key can be spelled only one way. If it is there once, it is the delta's.
    const key = `"${field}"`;
    const at = text.indexOf(key);
    if (text.includes("\\") || at !== text.lastIndexOf(key)) return undefined;
    const start = text.indexOf('"', at + key.length) + 1;
    return new Pattern(choice.index as number, field, text.slice(0, start), text.slice(start + delta[field].length));
  }

  /** The piece of text in a chunk that is otherwise the same. */
  match(chunk: string): string | undefined {
    const stop = this.#padded ? chunk.search(PADDING) : chunk.length;
    const start = this.#before.length;
    const end = stop - this.#after.length;
    if (end < start || chunk.slice(0, start) !== this.#before || chunk.slice(end, stop) !== this.#after) {
      return undefined;
    }
    const written = chunk.slice(start, end);
    if (UNESCAPED.test(written)) return written;
    try {
      return JSON.parse(`"${written}"`);
    } catch {
      return undefined;
    }
  }
}
