// Holds and votes as plain values, for tests of the state machine that need no database.

export const [ONE, TWO] = [[{ quorum: 1 }], [{ quorum: 2 }]];
export const [FINANCE, LEGAL] = ["finance", "legal"].map((group) => ({ quorum: 1, group }));
export const FINISHED = ["released", "denied", "expired", "blocked", "superseded"];
export const LIVE_KEYS = new Set(["key-a", "key-b"]);

export const voteOf = (principal, decision = "approve", ...groups) => ({
  principal,
  key_id: `key-${principal}`,
  decision,
  groups,
});
export const member = (principal, ...groups) => voteOf(principal, "approve", ...groups);
export const [A, B, REVOKED] = ["a", "b", "c"].map((principal) => voteOf(principal));

export const REQUEST = {
  id: "h",
  principal: "agent",
  user_id: "user-123",
  call_digest: "digest",
  call: { reasons: [] },
};
export const holdOf = (fields) => ({ ...REQUEST, status: "pending", lapsed: false, terms: ONE, votes: [], ...fields });
export const judged = (fields) => ({ verdict: "ASK", reasons: [], doubts: [], terms: [], ...fields });
export const budget = (exceeded) => [{ name: "refunds", key: "C-1", limit: "1000", window_seconds: 60, exceeded }];

export const inWords = (refusal) => refusal && `${refusal.code}: ${refusal.message}`;
export const told = ({ change, refusal }) => ({ change, refusal: inWords(refusal) });
