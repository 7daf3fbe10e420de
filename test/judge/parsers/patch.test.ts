import { describe, expect, it } from "vitest";
import { parse } from "../../../src/judge/parsers/patch.ts";

const agentPatch = (...lines) => ["*** Begin Patch", ...lines, "*** End Patch", ""].join("\n");
const diff = (...lines) => `${lines.join("\n")}\n`;
const CHANGE = ["@@ -1 +1 @@", "-a", "+b"];

const ALL_FOUR = [
  { action: "add", path: "new", to: null },
  { action: "change", path: "src/kept", to: null },
  { action: "move", path: "from", to: "to" },
  { action: "delete", path: "old", to: null },
];

describe("a patch", () => {
  it("lists its files in the format of coding agents", () => {
    const text = agentPatch(
      ...["*** Add File: new", "+*** Delete File: only text"],
      ...["*** Update File: src/kept", "@@ class A", " a", "", "-b", "+c", "*** End of File"],
      ...["*** Update File: from", "*** Move to: to", "@@", "-a", "+b"],
      "*** Delete File: old",
    );
    expect(parse(text)).toEqual({ files: ALL_FOUR, unknown: [] });
    expect(parse(text.replaceAll("\n", "\r\n"))).toEqual({ files: ALL_FOUR, unknown: [] });
  });

  it("lists its files as a unified diff, and takes no line of a hunk for a header", () => {
    const text = diff(
      ...["diff --git a/new b/new", "new file mode 100644", "--- /dev/null", "+++ b/new", "@@ -0,0 +1 @@", "+a"],
      ...["--- a/src/kept\t2030-01-01", "+++ b/src/kept\t2030-01-02", "@@ -1,2 +1,2 @@", " a", "--- x", "+++ y"],
      "\\ No newline at end of file",
      ...["diff --git a/from b/to", "similarity index 100%", "rename from from", "rename to to"],
      ...["--- a/old", "+++ /dev/null", "@@ -1 +0,0 @@", "-a"],
    );
    expect(parse(text)).toEqual({ files: ALL_FOUR, unknown: [] });
  });

  it.each([
    ["no end", "*** Begin Patch\n*** Add File: a\n+b", "should be *** End Patch"],
    [
      "a second patch",
      agentPatch("*** Delete File: a") + agentPatch("*** Delete File: b"),
      "may or may not be a header",
    ],
    ["an indented header", agentPatch("*** Add File: a", "  *** Delete File: b"), "may or may not be a header"],
    ["a colon in a path", agentPatch("*** Add File: Makefile:a"), "can be read in two ways"],
    ["no file", agentPatch(), "names no file"],
    ["a short hunk", diff("--- a/a", "+++ b/a", "@@ -1,2 +1,2 @@", "-a", "+b"), "another length"],
    ["a long hunk", diff("--- a/a", "+++ b/a", ...CHANGE, "+c"), "not part of a unified diff"],
    ["a symbolic link", diff("diff --git a/a b/a", "new file mode 120000"), "not part of a unified diff"],
    ["a rename that its header hides", diff("diff --git a/a b/b", "rename to c"), "not part of a unified diff"],
    ["a path that -p would shorten", diff("--- x/../a", "+++ x/../a", ...CHANGE), "can be read in two ways"],
    ["a quoted path", diff('--- "a/\\056env"', '+++ "b/\\056env"', ...CHANGE), "can be read in two ways"],
    ["another type", { diff: "" }, "is not text"],
  ])("is marked as unknown with %s", (_name, text, why) => expect(parse(text).unknown.join("\n")).toContain(why));
});
