import { type Static, Type } from "@sinclair/typebox";
import { Closed } from "../json/shape.ts";

export const RuleSettings = Closed(
  { bundle: Type.Optional(Type.String({ description: "Path or URL of a `.tar.gz`. Default: the shipped bundle." })) },
  { default: {} },
);
export type RuleSettings = Static<typeof RuleSettings>;
