// Finds what a command runs on behalf of its caller: `env` and `sudo` run their last words, and `sh -c` a script.

import { posix } from "node:path";

export interface Wrapped {
  /** The words from `start` to before `end` are a command, or are joined into a script. */
  kind: "command" | "script";
  start: number;
  end: number;
  /** The index of each `NAME=value` before the command. */
  assignments?: number[];
  /** Whether a `cd` in it moves the calling shell. */
  sameShell?: boolean;
  /** Whether it may run in another folder than its wrapper. */
  elsewhere?: boolean;
  /** Why the text does not show all that will run. */
  unknown?: string;
}

interface Wrapper {
  /** Those that end in `=` take a value. */
  options?: string;
  /** How many words of its own follow its options. */
  operands?: number;
  takesAssignments?: boolean;
  wrapped?: Partial<Wrapped>;
}

const AS_ANOTHER_USER: Wrapper = { options: "-E -H -n -S -k -u= -g= --user= --preserve-env", takesAssignments: true };

const WRAPPERS: ReadonlyMap<string, Wrapper> = new Map(
  Object.entries<Wrapper>({
    builtin: { wrapped: { sameShell: true } },
    "bundle exec": {},
    busybox: {},
    command: { options: "-p", wrapped: { sameShell: true } },
    doas: AS_ANOTHER_USER,
    env: { options: "-i -u= --ignore-environment --unset=", takesAssignments: true },
    eval: { wrapped: { kind: "script", sameShell: true } },
    exec: { options: "-c -l -a=" },
    flock: { options: "-n -s -x -w=", operands: 1 },
    ionice: { options: "-t -c= -n=" },
    nice: { options: "-n= --adjustment=" },
    nohup: {},
    "pipenv run": {},
    "pnpm exec": {},
    "poetry run": {},
    setsid: { options: "-f -w" },
    stdbuf: { options: "-i= -o= -e=" },
    sudo: AS_ANOTHER_USER,
    time: { options: "-p -v -f= -o=" },
    timeout: { options: "-v -k= -s= --foreground --preserve-status --kill-after= --signal=", operands: 1 },
    "uv run": { options: "-q --frozen --locked --no-sync --offline --quiet" },
    watch: { options: "-d -t -n=", wrapped: { kind: "script" } },
    xargs: {
      options: "-0 -r -t -I= -L= -P= -d= -n= --null --no-run-if-empty",
      wrapped: { unknown: "xargs takes its arguments from its input" },
    },
  }),
);

const SHELLS: ReadonlySet<string> = new Set(["ash", "bash", "dash", "ksh", "sh", "zsh"]);
const SHELL_OPTIONS = "-c -e -l -n -s -u -v -x -o= --login --noprofile --norc";
const FIND_ACTIONS: ReadonlySet<string> = new Set(["-exec", "-execdir", "-ok", "-okdir"]);

interface Options {
  seen: string[];
  /** The index of the first word after them. */
  end: number;
  /** One that the table lacks, so that `end` is a guess. */
  strange: string | undefined;
}

function readOptions(words: string[], start: number, table = ""): Options {
  const known = table.split(" ");
  const options: Options = { seen: [], end: start, strange: undefined };
  for (let word = words[start]; word?.startsWith("-"); word = words[options.end]) {
    options.end++;
    if (word === "--") break;
    const isLong = word.startsWith("--");
    const names = isLong || word === "-" ? word.split("=", 1) : [...word.slice(1)].map((letter) => `-${letter}`);
    for (const [at, name] of names.entries()) {
      options.seen.push(name);
      if (known.includes(`${name}=`)) {
        if (isLong ? name === word : at === names.length - 1) options.end++;
        break;
      }
      if (!known.includes(name)) options.strange ??= name;
    }
  }
  return options;
}

const guessed = (program: string, { strange }: Options): Partial<Wrapped> =>
  strange === undefined ? {} : { elsewhere: true, unknown: `${program} has an option that is not understood` };

function ofShell(program: string, words: string[]): Wrapped[] {
  const options = readOptions(words, 1, SHELL_OPTIONS);
  const { seen, end: start } = options;
  if (words[start]?.startsWith("+")) options.strange ??= words[start];
  if (seen.includes("-c") || options.strange !== undefined) {
    return [{ kind: "script", start, end: start + 1, ...guessed(program, options) }];
  }
  if (start < words.length && !seen.includes("-s")) return [];
  // Even a here-document is not certain: a command in it can read on, and so skip part of the script.
  const unknown = `${program} reads its script from its input`;
  return [{ kind: "script", start: words.length, end: words.length, unknown }];
}

function ofFind(words: string[]): Wrapped[] {
  const found: Wrapped[] = [];
  for (let index = 0; index < words.length; index++) {
    const action = words[index] as string;
    if (!FIND_ACTIONS.has(action)) continue;
    const start = index + 1;
    while (index < words.length && words[index] !== ";" && !(words[index] === "+" && words[index - 1] === "{}"))
      index++;
    const unknown = `find ${action} runs a command on the files that it finds`;
    found.push({ kind: "command", start, end: index, elsewhere: action.endsWith("dir"), unknown });
  }
  return found;
}

export const programOf = (words: string[]): string => posix.basename(words[0] ?? "");

export function wrappedBy(words: string[]): Wrapped[] {
  const program = programOf(words);
  if (SHELLS.has(program)) return ofShell(program, words);
  if (program === "find") return ofFind(words);
  if (program === "command" && /^-[vV]$/.test(words[1] ?? "")) return [];

  const subcommand = WRAPPERS.get(`${program} ${words[1]}`);
  const wrapper = subcommand ?? WRAPPERS.get(program);
  if (!wrapper) return [];
  const options = readOptions(words, subcommand ? 2 : 1, wrapper.options);
  let start = options.end + (wrapper.operands ?? 0);
  const assignments: number[] = [];
  while (wrapper.takesAssignments && words[start]?.includes("=")) assignments.push(start++);
  if (start >= words.length && options.strange === undefined) return [];
  return [{ kind: "command", start, end: words.length, assignments, ...wrapper.wrapped, ...guessed(program, options) }];
}
