// The licence of a bundled library, as a comment.

import { readdirSync, readFileSync } from "node:fs";

export function notice(name) {
  const file = readdirSync(`node_modules/${name}`).find((each) => each.toUpperCase() === "LICENSE");
  if (!file) throw new Error(`${name} has no licence file to ship with it`);
  return `/*! ${name}\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}*/`;
}
