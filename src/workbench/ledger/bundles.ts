// Keeps only the few bundles of an export that its next entries can need.

import { LRUCache } from "lru-cache";
import { messageOf } from "../../base/errors.ts";
import { type Bundle, loadBundle, type Semantics } from "../../policy/bundle.ts";
import { BUNDLES_KEPT, type ExportLine } from "../../receipts/checkpoint.ts";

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

  /** Ask for every entry that has an input, in order, since the export counts on that to know what is kept. */
  get(digest: string, semantics: Semantics = "strict"): Bundle | undefined {
    return this.#bundles.get(digest)?.[semantics];
  }
}
