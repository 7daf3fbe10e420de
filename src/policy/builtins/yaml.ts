// `yaml.unmarshal`. OPA reads YAML 1.1 with Go's parser, so whatever the two parsers may read differently is refused.

import { isMap, isNode, isScalar, isSeq, parseAllDocuments, type Scalar } from "yaml";
import { ExactNumber } from "../../base/json/value.ts";
import { asString, type Builtin } from "./value.ts";

const MAX_DEPTH = 100;

const NULL = /^(?:|~|null|Null|NULL)$/;
const TRUE = /^(?:y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const FALSE = /^(?:n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const INTEGER = /^(?:0|-?[1-9]\d{0,17})$/;
const FRACTION = /^-?(?:0|[1-9]\d{0,14})\.\d+$/;
/** Tested without underscores, which Go drops from a number. */
const OTHER_NUMBER = /^[-+]?(?:0[box][-+]?[\da-f]+|(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|\.inf|\.nan)$/i;
/** Tabs and controls, the line breaks of YAML 1.1, a directive, the end of a document, and two escapes that Go lacks. */
const DISPUTED_TEXT = /[^\P{Cc}\n]|[\p{Cs}\u2028\u2029\ufeff\ufffe\uffff]|^%|^\.\.\.|\\\/|\\u[dD][89a-fA-F]/mu;
/** The library takes an escaped quote at the end of a line for a closing one. */
const CLOSED = /^(?:'(?:[^']|'')*'|"(?:[^"\\]|\\.)*")$/;

const disputed = (what: string): RangeError => new RangeError(`the YAML has ${what}, which OPA may read otherwise`);

function plainValue(text: string): unknown {
  if (NULL.test(text)) return null;
  if (TRUE.test(text) || FALSE.test(text)) return TRUE.test(text);
  if (INTEGER.test(text)) return new ExactNumber(text);
  if (FRACTION.test(text) && !Object.is(Number(text), -0)) return new ExactNumber(String(Number(text)));
  if (/^[-+.\d]/.test(text) && OTHER_NUMBER.test(text.replaceAll("_", ""))) throw disputed(`the number ${text}`);
  return text;
}

function scalarValue({ type, value, range }: Scalar, source: string, inFlow: boolean): unknown {
  const text = String(value ?? "");
  const written = source.slice(range?.[0], range?.[1]);
  if (type === "BLOCK_LITERAL" || type === "BLOCK_FOLDED") {
    const isPlainBlock = /^[|>][-+]?\n +\S/.test(written) && !/^ +$/m.test(written);
    if (!isPlainBlock) throw disputed("an unusual block of text");
    // The library adds a final line break that the text lacks.
    return written.endsWith("\n") ? text : text.replace(/\n$/, "");
  }
  if (written.includes("\n")) throw disputed("a value on several lines that is not a block");
  if (type !== "PLAIN" && !CLOSED.test(written)) throw new SyntaxError("the text is not YAML: a quote is not closed");
  if (type !== "PLAIN") return text;
  if (inFlow && /\?|^:|^-$/.test(text)) throw disputed(`${text} without quotes`);
  return plainValue(text);
}

/** Go makes a string of a key, so that `on` becomes "true". */
function keyText(node: unknown, key: unknown, source: string): string {
  const isWhole = key instanceof ExactNumber && INTEGER.test(String(node));
  if (!isScalar(node) || key === "<<" || !(isWhole || typeof key === "string" || typeof key === "boolean")) {
    throw disputed("an unusual key");
  }
  const after = source.slice(node.range?.[1]);
  if (!(node.type === "PLAIN" ? /^ *:(?:\s|$)/ : /^ *:/).test(after)) throw disputed("a key with no colon and space");
  return key instanceof ExactNumber ? key.text : String(key);
}

function read(source: string, node: unknown, depth: number, inFlow: boolean): unknown {
  if (depth > MAX_DEPTH) throw new RangeError(`the YAML is nested over ${MAX_DEPTH} deep`);
  if (isNode(node) && (node.tag || ("anchor" in node && node.anchor))) throw disputed("a tag or an anchor");
  if (isScalar(node)) return scalarValue(node, source, inFlow);
  if (!isSeq(node) && !isMap(node)) throw disputed("an alias, or a key with no value");
  const inner = (child: unknown): unknown => read(source, child, depth + 1, inFlow || node.flow === true);
  if (isSeq(node)) return node.items.map(inner);

  const object = new Map<string, unknown>();
  for (const { key, value } of node.items) {
    const text = keyText(key, inner(key), source);
    if (object.has(text)) throw disputed(`the key ${text} twice`);
    object.set(text, inner(value));
  }
  return Object.fromEntries(object);
}

export const yamlUnmarshal: Builtin = ([operand]) => {
  const source = asString(operand).replaceAll("\r\n", "\n");
  if (DISPUTED_TEXT.test(source)) throw disputed("a tab, a directive or an unusual character");
  const [document, ...more] = parseAllDocuments(source, { schema: "failsafe", uniqueKeys: false, prettyErrors: false });
  if (!document) return null;
  // OPA would pass over all but the first, and so would a rule.
  if (more.length > 0) throw new RangeError("the YAML has several documents");
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) throw new SyntaxError(`the text is not YAML: ${problem.message}`);
  return read(source, document.contents, 0, false);
};
