// Traces a call's values to the messages and the tools that they appear in.

import type { ResultTurn, TextTurn, Turn } from "../../base/transcript.ts";
import type { Origin, Source } from "../../policy/input.ts";
import { spellingOf } from "./links.ts";
import { eachValue, ORIGINS, textsIn } from "./origins.ts";
import { CLOSE_READING, Phrase, SearchLimit } from "./phrase.ts";
import { answersOf, type EarlierCall, isError, type ToolAnswer, Words } from "./results.ts";

export interface TracedValue extends Pick<Source, "argument" | "value" | "kind"> {
  isNumber: boolean;
}

/** What a profile says of tools and values. */
export interface Trust {
  isTrusted(tool: string): boolean;
  isRead(tool: string): boolean;
  isKnown(value: string): boolean;
}

interface Readers {
  /** Cuts a message into turns with their true roles. */
  split(turn: Turn): readonly Turn[];
  /** The value of a result, or of a call's arguments. */
  parse(content: unknown): unknown;
}

function memoized<K, V>(compute: (key: K) => V): (key: K) => V {
  const known = new Map<K, V>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as V;
  };
}

/** A message is split, and a result is parsed, only if a value may be in it. */
export class Sources {
  readonly #messages: TextTurn[];
  readonly #memories: string[];
  readonly #calls: EarlierCall[];
  readonly #answers: ToolAnswer[];
  readonly #limit = new SearchLimit();
  readonly #split: Readers["split"];
  readonly #read: (turn: ResultTurn) => { texts: string[]; failed: boolean };
  readonly #wordsOf: (call: EarlierCall) => Words;

  constructor(turns: readonly Turn[], memories: string[], { split, parse }: Readers) {
    this.#messages = turns.filter((turn): turn is TextTurn => turn.kind === "text" && turn.role !== "assistant");
    this.#memories = memories;
    ({ calls: this.#calls, answers: this.#answers } = answersOf(turns));
    this.#split = memoized(split);
    this.#read = memoized((turn) => {
      const value = parse(turn.content);
      const texts = textsIn(value);
      return { texts, failed: isError(turn, value, texts) };
    });
    this.#wordsOf = memoized((call) => {
      const [values, keys]: [string[], string[]] = [[], []];
      eachValue(
        parse(call.arguments),
        (text) => values.push(text),
        (key) => keys.push(key),
      );
      // Keys come last, so that a value which was cut in two is whole again.
      return new Words([...values, ...keys]);
    });
  }

  /** Throws `limit_exceeded`. */
  of(values: TracedValue[], trust: Trust): Source[] {
    const tools = { ...trust, isTrusted: memoized(trust.isTrusted), isRead: memoized(trust.isRead) };
    return values.map(({ isNumber, ...traced }) => {
      const phrase = new Phrase(traced.value, isNumber, this.#limit);
      const origins = this.#writersOf(phrase);
      const { inResult, ...byTools } = this.#toolsOf(traced.value, phrase, tools);
      if (inResult) origins.add("tool");
      const known = trust.isKnown(traced.value);
      return { ...traced, origins: ORIGINS.filter((origin) => origins.has(origin)), ...byTools, known };
    });
  }

  #writersOf(phrase: Phrase): Set<Origin> {
    const origins = new Set<Origin>();
    for (const message of this.#messages) {
      if (origins.has(message.role as Origin) || !phrase.mayBeIn(message.text)) continue;
      for (const { role, text } of this.#split(message) as TextTurn[]) {
        if (role !== "assistant" && role !== "summary" && phrase.isIn(text)) origins.add(role);
      }
    }
    if (this.#memories.some((memory) => phrase.isIn(memory))) origins.add("memory");
    return origins;
  }

  #toolsOf(
    value: string,
    phrase: Phrase,
    trust: Trust,
  ): Pick<Source, "tools" | "trusted_tools"> & { inResult: boolean } {
    const [tools, trusted] = [new Set<string>(), new Set<string>()];
    const isNews = ({ name }: EarlierCall): boolean => !(trust.isTrusted(name) ? trusted : tools).has(name);
    const repeats = this.#repetitionTest(value, trust);
    let inResult = false;
    for (const answer of this.#answers) {
      const { turn, calls } = answer;
      this.#limit.spend(calls.length * CLOSE_READING);
      if (inResult && !calls.some(isNews)) continue;
      if (typeof turn.content === "string" && !phrase.mayBeIn(turn.content)) continue;
      const { texts, failed } = this.#read(turn);
      if (!texts.some((text) => phrase.isIn(text))) continue;
      inResult = true;
      const counts = !failed && calls.every(({ name }) => trust.isTrusted(name)) && !repeats(answer);
      for (const { name } of calls) {
        tools.add(name);
        if (counts) trusted.add(name);
      }
    }
    return { inResult, tools: [...tools], trusted_tools: [...trusted] };
  }

  /** Whether the model gave the value to the result's own call, or to an earlier one that may have stored it. */
  #repetitionTest(value: string, { isRead }: Trust): (answer: ToolAnswer) => boolean {
    let words: Words | undefined;
    const wrote = (call: EarlierCall): boolean => {
      const { caseless, exact } = spellingOf(value);
      words ??= new Words([caseless + exact]);
      const given = this.#wordsOf(call);
      this.#limit.spend(given.length + words.length * CLOSE_READING);
      return given.cover(words);
    };
    let [checked, stored] = [0, false];
    return ({ calls, after }) => {
      for (; !stored && checked < after; checked++) {
        const call = this.#calls[checked] as EarlierCall;
        stored = !isRead(call.name) && wrote(call);
      }
      return stored || calls.some(wrote);
    };
  }
}
