// Guesses a tool's binding from its name, description and arguments. Only what plainly reads runs without a person.

import { isObject } from "../../base/json/value.ts";
import type { ProfileBinding } from "../../base/settings/profiles.ts";
import type { SeenDefinition } from "../../receipts/inventory/shapes.ts";

const words = (text: string): ReadonlySet<string> => new Set(text.split(/\s+/));

const READS =
  words(`get list search find read lookup look fetch retrieve describe show view count calculate compute think
  grep glob`);
const DESTROYS =
  words(`delete remove drop destroy erase purge wipe truncate cancel revoke terminate kill reset clear unlink
  uninstall overwrite`);
const WRITES =
  words(`add append apply approve archive assign book buy change charge claim close commit copy create deploy
  disable download edit enable execute exec forward grant import insert install invite issue lock mark merge modify move pay
  place pop post publish purchase push put refund register rename replace reply reserve restart rotate run save schedule
  send set share start stop submit sync transfer trigger update upload upsert write and or then`);
/** An argument that is a program can do anything, whatever its tool is called. */
const PROGRAMS = words("sql statement command cmd code script shell method action operation mutation graphql");
const PLACES = words(
  "url urls uri link links host hostname domain endpoint webhook email emails path paths file filename",
);
const PARTIES = words(
  "to cc bcc recipient recipients channel account iban phone address user username id ids destination",
);

/** One that has other characters could be read as a glob or a variable. */
export const isPlainName = (name: string): boolean => /^[\w.:/@-]+$/.test(name);

const wordsIn = (text: string): string[] =>
  text
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);

export interface Guess {
  binding: ProfileBinding;
  /** In the gateway's own words, with nothing of the tool's. */
  why: string;
}

export function guessBinding({ name, kind, description = "", parameters, annotations = {} }: SeenDefinition): Guess {
  const names = Object.keys(isObject(parameters?.properties) ? parameters.properties : {});
  const endingIn = (...sets: ReadonlySet<string>[]): string[] =>
    names.filter((argument) => sets.some((set) => set.has(wordsIn(argument).at(-1) ?? "")));
  const withTargets = (found: string[]): ProfileBinding =>
    found.length > 0 ? { targets: found.filter(isPlainName) } : {};
  // Less a namespace or a server's name.
  const own = wordsIn(name.split(/__|[.:/]/).at(-1) ?? "");
  const [verb = ""] = wordsIn(description);
  const says = (set: ReadonlySet<string>): boolean =>
    [...own, verb, verb.replace(/s$/, "")].some((word) => set.has(word));

  const reads = READS.has(own[0] ?? "") || annotations.readOnlyHint === true;
  if (says(DESTROYS) || (annotations.destructiveHint === true && annotations.readOnlyHint !== true)) {
    return { binding: { effect: "destroy" }, why: "it seems to destroy something" };
  }
  const takesProgram = endingIn(PROGRAMS).some((argument) => !/.code$/i.test(argument));
  const queriesDatabase =
    names.includes("query") && wordsIn(`${name} ${description}`).some((word) => /sql|^database$|^db$/.test(word));
  if (kind !== "function" || takesProgram || queriesDatabase) {
    return { binding: { verdict: "ask" }, why: "what it does depends on its arguments, so it needs rules" };
  }
  if (!reads || says(WRITES) || annotations.readOnlyHint === false) {
    const binding: ProfileBinding = { effect: "write", ...withTargets(endingIn(PLACES, PARTIES)), verdict: "ask" };
    return { binding, why: says(WRITES) ? "it seems to change something" : "nothing shows that it only reads" };
  }
  const places = endingIn(PLACES);
  const isOpen = annotations.openWorldHint === true || own.includes("web");
  if (!places.every(isPlainName) || (isOpen && places.length === 0)) {
    return { binding: { effect: "read", verdict: "ask" }, why: "it seems to read, but its arguments go to outsiders" };
  }
  return { binding: { effect: "read", ...withTargets(places) }, why: "it seems only to read" };
}
