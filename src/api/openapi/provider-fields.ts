// The usual form of the fields that pass between a client and its provider. The gateway does not enforce it.

import { type TProperties, Type } from "@sinclair/typebox";
import { AnyObject, Nullable } from "../../base/json/shape.ts";

const Text = Type.String();
const maybeText = Type.Optional(Nullable(Text));
const usage = Type.Optional(AnyObject());

const FunctionCall = Type.Object({ name: Text, arguments: Text });
const ToolCall = Type.Object({
  id: Text,
  type: Text,
  function: Type.Optional(FunctionCall),
  custom: Type.Optional(Type.Object({ name: Text, input: Text })),
});
const Message = Type.Object({
  role: Text,
  content: Nullable(Text),
  refusal: maybeText,
  tool_calls: Type.Optional(Type.Array(ToolCall)),
});
const CallPiece = Type.Object({
  index: Type.Integer(),
  id: Type.Optional(Text),
  function: Type.Optional(Type.Partial(FunctionCall)),
});
const Delta = Type.Object({ content: maybeText, tool_calls: Type.Optional(Type.Array(CallPiece)) });

const choices = (own: TProperties) =>
  Type.Array(Type.Object({ index: Type.Integer(), ...own, finish_reason: Nullable(Text) }));
/** An item or a block: `type` says which of the others it has. */
const parts = (fields: TProperties) =>
  Type.Array(Type.Object({ type: Text, ...Type.Partial(Type.Object(fields)).properties }));

/** By the name of the published shape. */
export const PROVIDER_FIELDS: Record<string, TProperties> = {
  ChatReply: { id: Text, model: Text, choices: choices({ message: Message }), usage },
  ChatChunk: { id: Text, choices: choices({ delta: Delta }) },
  ResponsesReply: {
    id: Text,
    model: Text,
    status: Text,
    output: parts({ id: Text, call_id: Text, ...FunctionCall.properties, content: parts({ text: Text }) }),
    usage,
  },
  MessagesReply: {
    id: Text,
    model: Text,
    content: parts({ text: Text, id: Text, name: Text, input: AnyObject() }),
    stop_reason: Nullable(Text),
    usage,
  },
};
