// Refuses a governed message or event in which some client could find a call that the gateway would not.

import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { AllowsHosted } from "../../base/protocol.ts";
import { shortened } from "../../base/text.ts";
import { upstreamFailed } from "../../upstream/failure.ts";
import { ambiguous, holdsCall, lookAlikeFinder, partChecker } from "../hidden-calls.ts";
import { checkRole, speaksFor } from "../speakers.ts";
import { hostedTypeOf, isCall, isHostedCall, isHostedResult, isProviderBlock, nameOf } from "./blocks.ts";
import { type MessagesDeclarations, offeredIn } from "./tools.ts";

export const lookAlikeIn = lookAlikeFinder([
  ...["type", "message", "content", "content_block", "delta", "index", "incomplete", "incomplete_content"],
  ...["id", "name", "toolset_name", "input", "partial_json"],
]);

/** `stop_details` may have the type `tool_use`. `incomplete_content` loses its calls when the reply is written. */
const NOT_SEARCHED = ["content", "incomplete_content", "stop_details", "usage"];
const JUDGED = ["type", "input", "caller"];

export const checkPart = partChecker(lookAlikeIn);

/** Whether a `tool_use` also has other arguments, or another call, which some client would read instead. */
export const readsTwoWays = (block: JsonObject): boolean => block.type === "tool_use" && holdsCall(block, JUDGED);

export function checkBlock(block: unknown): asserts block is JsonObject {
  if (!isObject(block)) throw ambiguous("a block that is not an object");
  if (readsTwoWays(block)) throw ambiguous("a call that reads two ways");
  checkPart(block, isCall(block) || isProviderBlock(block) ? Object.keys(block) : []);
}

function mayRun(type: string, { hosted }: MessagesDeclarations, allowsHosted: AllowsHosted): boolean {
  // Web search and web fetch run code of their own, to filter what they find.
  const types = type === "code_execution" ? [type, "web_search", "web_fetch"] : [type];
  const isOffered = hosted.some((tool) => tool.name === type || types.some((each) => tool.type.startsWith(each)));
  // A block does not give its tool's version, so a glob of all versions must match without one.
  return (type !== "" && isOffered) || allowsHosted(type) || allowsHosted(`${type}_`);
}

/**
 * Gives a check that throws a 502 if a block would show in the history as the work of one of the client's tools, or
 * of a hosted tool that neither the request offered nor the profile lists.
 */
export function speakerCheck(
  request: JsonObject,
  allowsHosted: AllowsHosted = () => false,
): (block: JsonObject) => void {
  let offered: MessagesDeclarations | undefined;
  return (block) => {
    if (block.type === "tool_result") throw speaksFor("one of the client's tools");
    if (!isHostedCall(block) && !isHostedResult(block)) return;
    offered ??= offeredIn(request);
    if (isHostedCall(block) && offered.client.some(({ name }) => name === nameOf(block))) {
      throw speaksFor("one of the client's tools");
    }
    const type = hostedTypeOf(block);
    if (!mayRun(type, offered, allowsHosted)) {
      throw upstreamFailed(`ran its own tool ${JSON.stringify(shortened(type, 100))}, which is not in hosted_tools`);
    }
  };
}

/** Gives its blocks. */
export function checkMessage(message: unknown): JsonObject[] {
  if (!isObject(message)) throw ambiguous("a message that is not an object");
  const blocks = message.content ?? [];
  if (!Array.isArray(blocks)) throw ambiguous("content is not an array");
  checkRole(message);
  checkPart(message, NOT_SEARCHED);
  for (const block of blocks) checkBlock(block);
  return blocks;
}
