// What marks a signed token as an entry of the ledger, and tells its format.

export const ENTRY_TYPE = "countersign-entry+jwt";

/** Signed as `v`. An entry without it is of format 1: its call's digest has no salt, and its built-ins failed silently. */
export const ENTRY_FORMAT = 2;

export const formatOf = ({ v }: { v?: number }): number => v ?? 1;
