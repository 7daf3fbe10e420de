// Column types. Properties are named as their columns and as on the wire, so rows need no renaming.

import { customType, timestamp } from "drizzle-orm/pg-core";
import { readJson } from "../../base/json/read.ts";
import { writeJson } from "../../base/json/value.ts";

/** An id, digest or `Name`. Compared byte by byte, which is quicker and the same on every server. */
export const label = customType<{ data: string }>({ dataType: () => 'text COLLATE "C"' });

/** Any JSON value, kept as text: jsonb refuses NUL and lone surrogates, and reorders keys. Use it for free text too. */
export const document = customType<{ data: unknown; driverData: string }>({
  dataType: () => "text",
  toDriver: writeJson,
  fromDriver: (text) => readJson(text).value,
});

export const instant = () => timestamp({ withTimezone: true, precision: 3 });
