// The conditions that rules put on a call: who must approve it, and which budgets it is charged to.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, Name, OneOf } from "./json/shape.ts";

const YEAR_SECONDS = 365 * 86_400;

export const Term = Closed({
  quorum: Type.Integer({ minimum: 1, maximum: 100 }),
  group: Type.Optional(Name()),
  ttl_seconds: Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: YEAR_SECONDS })),
  allow_end_user: Type.Optional(Type.Boolean()),
  editable: Type.Optional(
    Type.Boolean({ description: "An approver may change the arguments, if every term says so." }),
  ),
  reuse: Type.Optional(
    Closed(
      {
        key: Type.Unknown({ description: "What later calls must share. Null allows no reuse." }),
        seconds: Type.Number({ exclusiveMinimum: 0, maximum: YEAR_SECONDS }),
      },
      { description: "An approval may cover later calls of its session, if every term says so." },
    ),
  ),
});
export type Term = Static<typeof Term>;

const decimal = (description: string) => Type.String({ description: `${description}, as an exact decimal.` });

export const Charge = Closed({
  name: Type.String({ minLength: 1, maxLength: 200 }),
  key: Type.String({ minLength: 1, maxLength: 1000 }),
  amount: decimal("What the call costs"),
  limit: decimal("The most that may be charged within the window"),
  window_seconds: Type.Number({ exclusiveMinimum: 0, maximum: YEAR_SECONDS + 86_400 }),
  over: OneOf(["ask", "block"]),
  approval: Type.Optional(Term),
});
export type Charge = Static<typeof Charge>;

export const BudgetUsage = Closed({
  ...Charge.properties,
  used: decimal("What was spent before this call, with the earlier calls of its choice"),
  exceeded: Type.Boolean({ description: "Whether this call passes the limit." }),
});
export type BudgetUsage = Static<typeof BudgetUsage>;
