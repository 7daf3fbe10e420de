import { type Column, type SQL, sql } from "drizzle-orm";

/** As `inArray`, but with one parameter, so that a list of any length fits in a statement. */
export function anyOf(column: Column, values: readonly string[]): SQL {
  return sql`${column} = any(${sql.param(values)}::text[])`;
}
