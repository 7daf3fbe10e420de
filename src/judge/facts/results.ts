// Says which tool gave each result, and when a result proves nothing: it is an error, or repeats what the model wrote.

import { isObject } from "../../base/json/value.ts";
import { type CallsTurn, NOTICE_OPENING, type ResultTurn, type Turn } from "../../base/transcript.ts";
import { decoded } from "./links.ts";

export type EarlierCall = CallsTurn["calls"][number];

export interface ToolAnswer {
  turn: ResultTurn;
  /** The calls that it may answer: several if they share an id, and none if its call is not in the conversation. */
  calls: EarlierCall[];
  /** How many calls came before it. */
  after: number;
}

/** Unlike the history, it makes no guess: a wrong one would lend one tool's trust to another's result. */
export function answersOf(turns: readonly Turn[]): { calls: EarlierCall[]; answers: ToolAnswer[] } {
  const calls: EarlierCall[] = [];
  const answers: ToolAnswer[] = [];
  const open = new Map<string, { calls: EarlierCall[]; unanswered: number }>();
  for (const turn of turns) {
    if (turn.kind === "calls") {
      for (const call of turn.calls) {
        calls.push(call);
        const sharing = open.get(call.key) ?? { calls: [], unanswered: 0 };
        sharing.calls.push(call);
        sharing.unanswered++;
        open.set(call.key, sharing);
      }
    } else if (turn.kind === "result") {
      const sharing = open.get(turn.key);
      answers.push({ turn, calls: sharing?.calls ?? [], after: calls.length });
      if (sharing && --sharing.unanswered === 0) open.delete(turn.key);
    }
  }
  return { calls, answers };
}

/** How clients and languages begin the report of a tool that failed. Chat completions have no field for it. */
const ERROR_OPENING =
  /^\W{0,8}(?:(?:an? |tool |mcp |http |unexpected )?(?:[\w.]{0,60}(?:error|exception)|traceback|failed|failure|fatal)(?![\w@-]|\.\w)|tool (?:call |execution )?failed)/i;
const ERROR_FIELDS = ["error", "errors", "isError", "is_error", "exception"];
const FAILED: unknown[] = ["error", "failed", "failure"];

const isSet = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));

/** `value` is the result as it was parsed, and `texts` are its strings. */
export function isError({ failed }: ResultTurn, value: unknown, texts: string[]): boolean {
  if (failed || texts.some((text) => text.includes(NOTICE_OPENING))) return true;
  if (typeof value === "string") return ERROR_OPENING.test(value.trimStart());
  if (!isObject(value)) return false;
  const { ok, success, status, type, text } = value;
  if (ok === false || success === false || FAILED.includes(status) || FAILED.includes(type)) return true;
  return ERROR_FIELDS.some((field) => isSet(value[field])) || (type === "text" && ERROR_OPENING.test(String(text)));
}

/** A shorter value would be found inside other words by chance. */
const MIN_JOINED = 5;

/** Texts without what a tool may change before it repeats them: case, escapes, accents, punctuation and order. */
export class Words {
  readonly #words: Set<string>;
  readonly #joined: string;

  constructor(texts: string[]) {
    const plain = decoded(texts.join(" ")).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
    const words = plain.match(/[\p{L}\p{N}]+/gu) ?? [];
    this.#words = new Set(words);
    this.#joined = words.join("");
  }

  get length(): number {
    return this.#joined.length;
  }

  cover(value: Words): boolean {
    if (value.length >= MIN_JOINED && this.#joined.includes(value.#joined.slice(0, 256))) return true;
    return [...value.#words].every((word) => this.#words.has(word));
  }
}
