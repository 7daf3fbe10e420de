// Reads an export a line at a time, and keeps only the few bundles that its next entries can need.

import { LRUCache } from "lru-cache";
import { messageOf } from "../../base/errors.ts";
import { shapeReader } from "../../base/json/shape.ts";
import { type Bundle, loadBundle, type Semantics } from "../../policy/bundle.ts";
import { BUNDLES_KEPT, ExportLine } from "../../receipts/checkpoint.ts";
import { type ByteStream, textsOf } from "../../receipts/lines.ts";

const exportLines = shapeReader(ExportLine);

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

/** Blank lines are passed over. */
export async function* linesOf(bytes: ByteStream): AsyncGenerator<Line> {
  let number = 0;
  for await (const raw of textsOf(bytes)) {
    number++;
    const text = raw.trimEnd();
    if (text) yield { number, text, value: parse(text) };
  }
}

/** A bundle that release 0.1.0 ran may be one that is now refused. Its receipts can still be verified. */
function strictly({ archive }: Bundle): { strict?: Bundle } {
  try {
    return { strict: loadBundle(archive) };
  } catch {
    return {};
  }
}

export class ExportedBundles {
  readonly #bundles = new LRUCache<string, Partial<Record<Semantics, Bundle>>>({ max: BUNDLES_KEPT });

  /** Gives what is wrong with the bundle, if anything. */
  add({ digest, archive_base64 }: Extract<ExportLine, { type: "bundle" }>): string | undefined {
    try {
      const bundle = loadBundle(Buffer.from(archive_base64, "base64"), "lenient");
      if (bundle.digest !== digest) return `the bundle is not ${digest}: it was altered`;
      this.#bundles.set(digest, { lenient: bundle, ...strictly(bundle) });
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  /** Call this for every entry that has an input, in order: the exporter repeats a bundle when this cache would drop it. */
  get(digest: string, semantics: Semantics = "strict"): Bundle | undefined {
    return this.#bundles.get(digest)?.[semantics];
  }
}
