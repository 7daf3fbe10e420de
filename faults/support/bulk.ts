// A batch of memories that is cheap to index and takes 400 KB on disk, since it does not compress.

import { randomBytes } from "node:crypto";
import { sentence } from "../../bench/support/bodies.ts";

export const BATCH = "/v1/memories/batch";

export function bulkyBatch(user_id: string): object {
  const memories = Array.from({ length: 25 }, (_, at) => ({
    content: sentence(at, 12),
    metadata: { attachment: randomBytes(12_000).toString("base64") },
  }));
  return { user_id, memories };
}
