// Who may vote on a hold, and whether the votes meet its terms.

import type { Term } from "../base/conditions.ts";
import { samePerson } from "../identity/caller.ts";

const DEFAULT_TTL_SECONDS = 3600;

export interface Voter {
  principal: string;
  groups: string[];
}

/** What of a hold bears on who may approve it. */
export interface Requirement {
  /** The requester. */
  principal: string;
  user_id: string | null;
  /** What else the request called its end user. */
  end_user_names?: string[] | null;
  terms: Term[];
}

export const termsOrDefault = (terms: Term[]): Term[] => (terms.length > 0 ? terms : [{ quorum: 1 }]);

/** The shortest that any term states. */
export function lifetimeSeconds(terms: Term[]): number {
  const stated = terms.flatMap(({ ttl_seconds }) => ttl_seconds ?? []);
  return stated.length > 0 ? Math.min(...stated) : DEFAULT_TTL_SECONDS;
}

const isInGroup = (voter: Voter, { group }: Term): boolean => group === undefined || voter.groups.includes(group);

const isEndUser = ({ user_id, end_user_names }: Requirement, { principal }: Voter): boolean =>
  [user_id, ...(end_user_names ?? [])].some((name) => typeof name === "string" && samePerson(name, principal));

function countsToward(hold: Requirement, voter: Voter, term: Term): boolean {
  if (samePerson(voter.principal, hold.principal)) return false;
  if (isEndUser(hold, voter) && term.allow_end_user !== true) return false;
  return isInGroup(voter, term);
}

/** Why the voter may not vote, if so. */
export function ineligibility(hold: Requirement, voter: Voter): string | undefined {
  if (hold.terms.some((term) => countsToward(hold, voter, term))) return undefined;
  if (samePerson(voter.principal, hold.principal)) return "The requester cannot vote on its own call.";
  if (hold.terms.some((term) => isInGroup(voter, term))) return "The request's end user cannot vote on its call.";
  return `Voting needs one of the groups ${[...new Set(hold.terms.map(({ group }) => group))].join(", ")}.`;
}

/**
 * For each term, how many more approvals it needs. One person counts toward one term, so voters are matched to
 * terms, and an earlier one is moved when that makes room: the order of votes does not matter.
 */
export function shortfall(hold: Requirement, approvers: readonly Voter[]): number[] {
  const seats = hold.terms.map((term) => ({ term, taken: [] as Voter[] }));
  const seat = (voter: Voter, tried: Set<Voter[]>): boolean =>
    seats.some(({ term, taken }) => {
      if (tried.has(taken) || !countsToward(hold, voter, term)) return false;
      tried.add(taken);
      const free = taken.length < term.quorum ? taken.length : taken.findIndex((other) => seat(other, tried));
      if (free !== -1) taken[free] = voter;
      return free !== -1;
    });
  for (const [at, voter] of approvers.entries()) {
    // A stored hold may have a vote from each of two spellings of one name.
    if (!approvers.slice(at + 1).some(({ principal }) => samePerson(principal, voter.principal)))
      seat(voter, new Set());
  }
  return seats.map(({ term, taken }) => term.quorum - taken.length);
}

export const meetsTerms = (hold: Requirement, approvers: readonly Voter[]): boolean =>
  shortfall(hold, approvers).every((missing) => missing === 0);

export const isEditable = (terms: Term[]): boolean => terms.length > 0 && terms.every(({ editable }) => editable);

/** As much of `others` as is not sure to be met by whoever meets `terms`. */
export function unmetBy(terms: Term[], others: Term[]): Term[] {
  const seats = terms.flatMap(({ quorum, group, allow_end_user }, at) =>
    Array.from({ length: quorum }, (_, seat) => ({
      principal: `${at}.${seat}`,
      groups: group === undefined ? [] : [group],
      // A request can name several end users, so each seat may be taken by one.
      mayBeEndUser: allow_end_user === true,
    })),
  );
  const end_user_names = seats.filter(({ mayBeEndUser }) => mayBeEndUser).map(({ principal }) => principal);
  const missing = shortfall({ principal: "", user_id: null, end_user_names, terms: others }, seats);
  return others.flatMap((term, at) => (missing[at] ? { ...term, quorum: missing[at] } : []));
}

export const sumOf = (counts: number[]): number => counts.reduce((sum, count) => sum + count, 0);

/** Terms that nobody can meet without meeting both. An edit's approval is never reused. */
export function termsOfEdit(old: Term[], own: Term[]): Term[] {
  const size = (terms: Term[]): number => sumOf(terms.map(({ quorum }) => quorum));
  const one = [...old, ...unmetBy(old, own)];
  const other = [...own, ...unmetBy(own, old)];
  const editable = isEditable([...old, ...own]);
  return (size(other) < size(one) ? other : one).map(({ reuse: _reuse, editable: _editable, ...term }) => ({
    ...term,
    ...(editable && { editable }),
  }));
}
