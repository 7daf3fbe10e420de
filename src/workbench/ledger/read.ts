// Reads an export a line at a time, and keeps only the few bundles that its next entries can need.

import { LRUCache } from "lru-cache";
import { CountersignError, messageOf } from "../../errors.ts";
import { shapeReader } from "../../json/shape.ts";
import { type Bundle, loadBundle } from "../../policy/bundle.ts";
import { BUNDLES_KEPT, ExportLine } from "../../receipts/checkpoint.ts";

const MAX_LINE = 256 * 1024 * 1024;

const exportLines = shapeReader(ExportLine);

export type Bytes = AsyncIterable<Uint8Array>;

export interface Line {
  number: number;
  text: string;
  /** Undefined when the text is no line of an export. */
  value: ExportLine | undefined;
}

function parse(text: string): ExportLine | undefined {
  try {
    return exportLines.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export async function* textsOf(bytes: Bytes): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of bytes) {
    const texts = decoder.decode(chunk, { stream: true }).split("\n");
    texts[0] = rest + texts[0];
    rest = texts.pop() ?? "";
    if (rest.length > MAX_LINE) throw new CountersignError("limit_exceeded", "A line is longer than 256 MiB.");
    yield* texts;
  }
  yield rest + decoder.decode();
}

/** Blank lines are passed over. */
export async function* linesOf(bytes: Bytes): AsyncGenerator<Line> {
  let number = 0;
  for await (const raw of textsOf(bytes)) {
    number++;
    const text = raw.trimEnd();
    if (text) yield { number, text, value: parse(text) };
  }
}

export class ExportedBundles {
  readonly #bundles = new LRUCache<string, Bundle>({ max: BUNDLES_KEPT });

  /** Gives what is wrong with the bundle, if anything. */
  add({ digest, archive_base64 }: Extract<ExportLine, { type: "bundle" }>): string | undefined {
    try {
      const bundle = loadBundle(Buffer.from(archive_base64, "base64"));
      if (bundle.digest !== digest) return `the bundle is not ${digest}: it was altered`;
      this.#bundles.set(digest, bundle);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  /** Ask for every entry that has an input, in order, since the export counts on that to know what is kept. */
  get(digest: string): Bundle | undefined {
    return this.#bundles.get(digest);
  }
}
