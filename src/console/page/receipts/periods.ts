// The periods that an auditor can choose, and their buckets.

import type { VerdictCounts } from "../../../receipts/search.ts";

export type Bucket = VerdictCounts["buckets"][number];

export interface Period {
  label: string;
  bucket_seconds: number;
  buckets: number;
}

export const PERIODS: Record<string, Period> = {
  hour: { label: "Last hour", bucket_seconds: 60, buckets: 60 },
  day: { label: "Last 24 hours", bucket_seconds: 1800, buckets: 48 },
  week: { label: "Last 7 days", bucket_seconds: 4 * 3600, buckets: 42 },
  month: { label: "Last 30 days", bucket_seconds: 86_400, buckets: 30 },
  year: { label: "Last year", bucket_seconds: 7 * 86_400, buckets: 53 },
};

/** The start of each bucket, oldest first. The last one holds `now`. */
export function startsOf({ bucket_seconds, buckets }: Period, now: number): string[] {
  const first = Math.floor(now / 1000 / bucket_seconds) - buckets + 1;
  return Array.from({ length: buckets }, (_, at) => new Date((first + at) * bucket_seconds * 1000).toISOString());
}

/** The gateway leaves empty buckets out. */
export function filled(starts: string[], { buckets }: VerdictCounts): Bucket[] {
  const counted = new Map(buckets.map((bucket) => [bucket.start, bucket]));
  return starts.map((start) => counted.get(start) ?? { start, ACT: 0, ASK: 0, BLOCK: 0 });
}
