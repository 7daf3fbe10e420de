// Traces a call's values to the messages and the tools that they appear in.

import type { ResultTurn, TextTurn, Turn } from "../../base/transcript.ts";
import type { Origin, Source } from "../../policy/input.ts";
import { spellingOf } from "./links.ts";
import { eachValue, mayHold, ORIGINS, textsIn } from "./origins.ts";
import { CLOSE_READING, Phrase, SearchLimit } from "./phrase.ts";
import { answersOf, type EarlierCall, isError, type ToolAnswer, Words } from "./results.ts";

export interface TracedValue extends Pick<Source, "argument" | "value" | "kind"> {
  isNumber: boolean;
}

export interface ValuesToTrace {
  /** Undefined if there are too many. */
  values: TracedValue[] | undefined;
  /** Whether only the guard reads them. It never blocks, so approval can stand in for tracing. */
  guardOnly: boolean;
}

/** Stands for all the values of a call, where they could not be traced. Nothing vouches for it. */
export const UNTRACED: Source = {
  argument: "",
  value: "",
  kind: "untraced",
  origins: [],
  tools: [],
  trusted_tools: [],
  known: false,
};

/** What a profile says of tools and values. */
export interface Trust {
  isTrusted(tool: string): boolean;
  isRead(tool: string): boolean;
  isKnown(value: string): boolean;
}

/** Where a value appears, whatever a profile trusts. */
export interface Trace extends Pick<TracedValue, "value" | "isNumber"> {
  origins: Origin[];
  /** The results that have it. `given_to` are the tools that were given it earlier, or null if it can never vouch. */
  results: { tools: string[]; given_to: string[] | null }[];
}

export const traceKey = ({ value, isNumber }: Pick<Trace, "value" | "isNumber">): string => `${isNumber} ${value}`;

/** What `Sources.of` gives for the value of the trace. */
export function sourceOf({ isNumber: _, ...traced }: TracedValue, { origins, results }: Trace, trust: Trust): Source {
  const toolsIn = (found: Trace["results"]): string[] => [...new Set(found.flatMap(({ tools }) => tools))];
  const vouching = results.filter(
    ({ tools, given_to }) => tools.every(trust.isTrusted) && given_to?.every(trust.isRead),
  );
  return {
    ...traced,
    origins,
    tools: toolsIn(results),
    trusted_tools: toolsIn(vouching),
    known: trust.isKnown(traced.value),
  };
}

interface Readers {
  /** Cuts a message into turns with their true roles. */
  split(turn: Turn): readonly Turn[];
  /** The value of a result, or of a call's arguments. */
  parse(content: unknown): unknown;
}

/** Messages of this many characters in all are searched in less time than a value's prefilters take to compile. */
const SHORT_MESSAGES = 8192;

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
  readonly #areShort: boolean;
  readonly #memories: string[];
  readonly #calls: EarlierCall[];
  readonly #answers: ToolAnswer[];
  readonly #limit = new SearchLimit();
  readonly #split: Readers["split"];
  readonly #read: (turn: ResultTurn) => { texts: string[]; failed: boolean };
  readonly #wordsOf: (call: EarlierCall) => Words;

  constructor(turns: readonly Turn[], memories: string[], { split, parse }: Readers) {
    this.#messages = turns.filter((turn): turn is TextTurn => turn.kind === "text" && turn.role !== "assistant");
    this.#areShort = this.#messages.reduce((sum, { text }) => sum + text.length, 0) <= SHORT_MESSAGES;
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

  /** One for each value. Throws `limit_exceeded`. */
  traces(values: TracedValue[]): Trace[] {
    const namesOf = (calls: readonly EarlierCall[]): string[] => [...new Set(calls.map(({ name }) => name))];
    return Array.from(new Map(values.map((traced) => [traceKey(traced), traced])).values(), ({ value, isNumber }) => {
      const phrase = new Phrase(value, isNumber, this.#limit);
      const origins = this.#writersOf(phrase);
      const wrote = memoized(this.#writingTest(value));
      const results = new Map<string, Trace["results"][number]>();
      for (const { turn, calls, after } of this.#answers) {
        this.#limit.spend(calls.length * CLOSE_READING);
        if (!this.#isInResult(phrase, turn)) continue;
        origins.add("tool");
        this.#limit.spend(after);
        const mayVouch = !this.#read(turn).failed && !calls.some(wrote);
        const given_to = mayVouch ? namesOf(this.#calls.slice(0, after).filter(wrote)) : null;
        const result = { tools: namesOf(calls), given_to };
        results.set(JSON.stringify(result), result);
      }
      return {
        value,
        isNumber,
        origins: ORIGINS.filter((origin) => origins.has(origin)),
        results: [...results.values()],
      };
    });
  }

  #isInResult(phrase: Phrase, turn: ResultTurn): boolean {
    if (typeof turn.content === "string" && !phrase.mayBeIn(turn.content)) return false;
    if (!mayHold(turn, phrase.literal)) return false;
    return this.#read(turn).texts.some((text) => phrase.isIn(text));
  }

  #writersOf(phrase: Phrase): Set<Origin> {
    const origins = new Set<Origin>();
    for (const message of this.#messages) {
      if (origins.has(message.role as Origin) || !(this.#areShort || phrase.mayBeIn(message.text))) continue;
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
      if (!this.#isInResult(phrase, turn)) continue;
      inResult = true;
      const counts = !this.#read(turn).failed && calls.every(({ name }) => trust.isTrusted(name)) && !repeats(answer);
      for (const { name } of calls) {
        tools.add(name);
        if (counts) trusted.add(name);
      }
    }
    return { inResult, tools: [...tools], trusted_tools: [...trusted] };
  }

  /** Whether the model gave the value to a call. */
  #writingTest(value: string): (call: EarlierCall) => boolean {
    let words: Words | undefined;
    return (call) => {
      const { caseless, exact } = spellingOf(value);
      words ??= new Words([caseless + exact]);
      const given = this.#wordsOf(call);
      this.#limit.spend(given.length + words.length * CLOSE_READING);
      return given.cover(words);
    };
  }

  /** Whether the model gave the value to the result's own call, or to an earlier one that may have stored it. */
  #repetitionTest(value: string, { isRead }: Trust): (answer: ToolAnswer) => boolean {
    const wrote = this.#writingTest(value);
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
