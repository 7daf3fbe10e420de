// Keeps only the few bundles of an export that its next entries can need.

import { LRUCache } from "lru-cache";
import { messageOf } from "../../errors.ts";
import { type Bundle, loadBundle } from "../../policy/bundle.ts";
import { BUNDLES_KEPT, type ExportLine } from "../../receipts/checkpoint.ts";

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
