// Tells the items that a client could run from those that may leave unjudged, and gives each call one form.

import type { ToolCall } from "../../base/calls.ts";
import { newCallId } from "../../base/ids.ts";
import { isBlank, isEmpty, isText } from "../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { AllowsHosted } from "../../base/protocol.ts";
import { ambiguous, holdsCall, lookAlikeFinder, partChecker } from "../hidden-calls.ts";
import { checkRole, speaksFor } from "../speakers.ts";
import {
  argumentsOf,
  CALL_TYPES,
  hostedTypesOf,
  idFieldOf,
  isInert,
  isOutput,
  mcpName,
  nameOf,
  namespaceOf,
} from "./items.ts";
import { byName, type ClientTool, declarationsOf, type ResponsesDeclarations } from "./tools.ts";

const READ_KEYS = ["type", "response", "output", "item", "name", "namespace", "server_label", "execution"];
const ARGUMENT_KEYS = ["arguments", "input", "action", "actions", "operation", "environment"];

/** A key of the value that some client would read in the place of another. */
export const lookAlikeIn = lookAlikeFinder([...READ_KEYS, ...ARGUMENT_KEYS]);

export const checkPart = partChecker(lookAlikeIn);

/** Throws a 502 if an item of a reply is one that only the client may write. */
export function checkSpeaker(item: JsonObject): void {
  checkRole(item);
  if (isOutput(item) && hostedTypesOf(item).length === 0) throw speaksFor("one of the client's tools");
}

/** Whether a call also has other arguments or another call, which some client would read instead. */
export function readsTwoWays(item: JsonObject): boolean {
  const type = CALL_TYPES.get(item.type);
  if (!type) return false;
  if (type.fields.length > 1 && type.fields.every((field) => !isEmpty(item[field]))) return true;
  return lookAlikeIn(item) !== undefined || holdsCall(item, ["type", ...type.fields]);
}

/** Reads the items of a reply in the light of the tools that its request declared. */
export class CallReader {
  readonly #request: JsonObject;
  readonly #allowsHosted: AllowsHosted;
  #declared: (ResponsesDeclarations & { tools: Map<string, ClientTool> }) | undefined;

  constructor(request: JsonObject, allowsHosted: AllowsHosted = () => false) {
    this.#request = request;
    this.#allowsHosted = allowsHosted;
  }

  /** True of every item that is not known to be harmless. Throws a 502 if a harmless one has a call inside. */
  isCall(item: JsonObject): boolean {
    const hosted = hostedTypesOf(item);
    if (hosted.length > 0) {
      if (lookAlikeIn(item) !== undefined) throw ambiguous("a key that passes for another");
      return !hosted.some((type) => this.#isHosted(type));
    }
    if (!isInert(item) && !isOutput(item)) return true;
    checkPart(item, isInert(item) ? ["tools"] : ["output", "tools"]);
    return false;
  }

  /** `items` are calls. */
  read(items: JsonObject[]): ToolCall[] {
    const ids = new Set<string>();
    return items.map((item) => {
      const field = idFieldOf(item);
      const given = item[field];
      const id = isText(given) && !ids.has(given) ? given : newCallId();
      ids.add(id);
      const notes = id === given ? [] : [`the provider's id ${writeJson(given ?? null)} was replaced`];
      const native = { ...item, [field]: id };
      const text = argumentText(native, notes);
      const kind = this.#kindOf(item);
      const tool = kind === "mcp" ? { tool: mcpName(item.server_label, "*") } : undefined;
      return { id, name: nameOf(item), arguments: text, kind, native, notes, ...tool };
    });
  }

  get #declarations(): ResponsesDeclarations & { tools: Map<string, ClientTool> } {
    if (!this.#declared) {
      const declarations = declarationsOf(this.#request);
      this.#declared = { ...declarations, tools: byName(declarations.client) };
    }
    return this.#declared;
  }

  /** A client that has a shell of its own runs any shell call, whatever the call says of a container. */
  #isHosted(type: string): boolean {
    const { tools, hosted } = this.#declarations;
    if (type !== "mcp" && tools.get(type)?.kind === type) return false;
    return hosted.some((tool) => tool.type === type || tool.type.startsWith(`${type}_`)) || this.#allowsHosted(type);
  }

  #kindOf(item: JsonObject): string {
    const type = CALL_TYPES.get(item.type);
    if (!type || hostedTypesOf(item).length > 0) return "unknown";
    if (type.name) return type.kind;
    if (!isText(item.name) || (type.kind === "custom" && typeof item.input !== "string")) return "unknown";
    // "a__b" and "b" in the namespace "a" are one name to the rules, but two tools to the client.
    const tool = this.#declarations.tools.get(nameOf(item));
    return tool && tool.namespace !== namespaceOf(item) ? "unknown" : type.kind;
  }
}

/** The text that is judged. Where the protocol has arguments as text, `item` is made to carry exactly that. */
function argumentText(item: JsonObject, notes: string[]): string {
  const given = argumentsOf(item);
  if (item.type !== "function_call" && item.type !== "mcp_approval_request") return writeJson(given ?? {});
  if (isBlank(given) || (isText(given) && given.trim() === "null")) {
    notes.push("blank arguments were read as {}");
    item.arguments = "{}";
  } else if (typeof given !== "string") {
    notes.push("arguments were not a string, and were serialised");
    item.arguments = writeJson(given);
  }
  return item.arguments as string;
}

export function itemsOf({ output }: JsonObject): JsonObject[] {
  if (output == null) return [];
  if (!Array.isArray(output) || !output.every(isObject)) throw ambiguous("output is not a list of objects");
  return output;
}
