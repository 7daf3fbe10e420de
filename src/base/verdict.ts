// The words of a judgement: its verdict, reasons and evidence.

import { type Static, Type } from "@sinclair/typebox";
import { AnyObject, Closed, Nullable, OneOf } from "./json/shape.ts";

export const VERDICTS = ["ACT", "ASK", "BLOCK"] as const;
export const Verdict = OneOf(VERDICTS);
export type Verdict = Static<typeof Verdict>;

export const Reason = Closed({ code: Type.String(), message: Type.String() });
export type Reason = Static<typeof Reason>;

export const Outcomes = Closed({
  evaluated: Type.Integer(),
  successes: Type.Integer(),
  failures: Type.Integer(),
  success_lower_bound: Type.Number({ description: "The 95% Wilson bound." }),
});
export type Outcomes = Static<typeof Outcomes>;

export const Evidence = Closed({
  policy_key: Nullable(Type.String()),
  action_key: Nullable(Type.String()),
  context: AnyObject(),
  outcomes: Outcomes,
});
export type Evidence = Static<typeof Evidence>;

/** @internal */
export const describeReason = ({ code, message }: Reason): string => `${code}: ${message}`;
