import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../src/base/package.ts";
import { followGuide } from "./support/guide.ts";
import { program } from "./support/needs.ts";

const read = (page) => readFileSync(packagePath(page), "utf8");
const pagesIn = (folder) =>
  readdirSync(packagePath(folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
const proseOf = (page) => read(page).replace(/```.*?```/gs, "");

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

test("every link leads to a file, and to a heading that it has", () => {
  const links = [...pagesIn("."), ...pagesIn("docs")].flatMap(linksOf);
  const leads = ({ target, anchor }) =>
    existsSync(packagePath(target)) && (!anchor || anchorsOf(target).includes(anchor));
  expect(links.filter((link) => !leads(link))).toEqual([]);
});

test("the index lists every page", () => {
  const index = join("docs", "README.md");
  const listed = new Set([index, ...linksOf(index).map(({ target }) => target)]);
  expect(pagesIn("docs").filter((page) => !listed.has(page))).toEqual([]);
});

test.skipIf(!program("curl"))("the first steps do what they say", { timeout: 300_000 }, async () => {
  const commands = await followGuide(read("docs/start.md"));
  expect(commands).toContainEqual(expect.stringMatching("^countersign approvals approve"));
});
