// A memory, and the scope that it belongs to.

export const KINDS = ["episode", "insight", "revision"] as const;
export type Kind = (typeof KINDS)[number];

export interface ExactScope {
  tenant: string;
  collection_id: string;
  user_id: string | null;
  agent_id: string | null;
}

/** What a request reads: exactly its scope or, with `all`, its whole collection. */
export interface MemoryScope extends ExactScope {
  all?: boolean;
}

/** A current memory, as an index holds it. Times are in milliseconds. */
export interface Memory {
  id: string;
  content: string;
  kind: Kind;
  user_id: string | null;
  session_id: string | null;
  /** Set when the memory is a profile fact. A scope has one current memory for each key. */
  profile_key: string | null;
  occurred_at: number;
  created_at: number;
}

/** Whose data to erase: an end user's, a collection's, or an end user's in one collection. */
export type Owner =
  | { tenant: string; collection_id: string; user_id?: undefined }
  | { tenant: string; collection_id?: string | undefined; user_id: string };
