// What a tool server or an auditor's program needs.

export { type Grant, GrantError, type GrantExpectation, verifyGrant } from "./approvals/grant.ts";
export type { Hold } from "./approvals/view.ts";
export type { ErrorCode } from "./base/errors.ts";
export type { Advice } from "./pipeline/advice.ts";
export { callDigest } from "./receipts/digests.ts";
export type { Receipt } from "./receipts/receipt.ts";
