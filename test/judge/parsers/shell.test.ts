// The commands here are only parsed. None is ever run.

import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { shapeReader } from "../../../src/base/json/shape.ts";
import { parse } from "../../../src/judge/parsers/shell/commands.ts";
import { ParsedShell } from "../../../src/policy/parsed.ts";

const each = (field, text) => parse(text).commands.map((command) => command[field]);

describe("a shell command", () => {
  it("has its words without quotes, its assignments and its redirects", () => {
    expect(parse(`A='x y' /bin/grep -e "a\\"b" c\\ d *.ts '*.js' <in 2>&1 >>out`)).toEqual({
      commands: [
        {
          program: "grep",
          words: ["/bin/grep", "-e", 'a"b', "c d", "*.ts", "*.js"],
          globs: [4],
          assignments: [{ name: "A", value: "x y" }],
          redirects: [
            { operator: "<", mode: "read", target: "in" },
            { operator: ">&", mode: "duplicate", target: "1" },
            { operator: ">>", mode: "write", target: "out" },
          ],
          folders: ["."],
          piped_from: [],
          wraps: null,
          wrapper: null,
          patch: null,
        },
      ],
      unknown: [],
    });
  });

  it.each([
    ["a && (b; { c; }) || if d; then e; else f; fi", "a b c d e f"],
    ["a $(b `c`) <(d)", "c b d a"],
    ["a <<END\n$(b)\nEND", "b a"],
    ["a <<'END'\n$(b)\nEND", "a"],
    ["f() { a; }; while b; do c; done", "a b c"],
    ["sudo -u root env A=1 timeout -k 1 5 a", "sudo env timeout a"],
    [`bash -lc 'a | sh -c "b"'`, "bash a sh b"],
    ["eval 'a;' b", "eval a b"],
    ["find . -exec a {} + -o -exec b {} ';' | xargs -n1 c", "find a b xargs c"],
    ["command -v a", "command"],
    [["bash", "-lc", "a && b"], "bash a b"],
    [["echo", "$(a); b"], "echo"],
  ])("%j runs %s", (text, programs) => expect(each("program", text).join(" ")).toBe(programs));

  it("says which command wraps it, and gets that one's assignments", () => {
    expect(parse("env -i A=1 a b").commands).toMatchObject([
      { wraps: 3, wrapper: null },
      { words: ["a", "b"], assignments: [{ name: "A", value: "1" }], wraps: null, wrapper: 0 },
    ]);
  });

  it("lists all that pipes into it", () => {
    expect(each("piped_from", "a | b | env c; d $(e)")).toEqual([[], [0], [0, 1], [0, 1], [], [4]]);
  });

  it.each([
    ["cd a && cd ../b/ && x", ["b"]],
    ["cd /a/b && cd .. && x", ["/a"]],
    ["cd a; x", ["a", "."]],
    ["cd a || x", ["."]],
    ["cd a || exit 1; x", ["a"]],
    ["(cd a); x", ["."]],
    ["cd a & x", ["."]],
    ["sh -c 'cd a' && x", ["."]],
    ["eval cd a && x", [".", "a"]],
    ["if cd a; then x; fi", ["a"]],
    ["cd - && x", [null]],
    ["exit; x", [null]],
  ])("%j ends in the folders %j", (text, folders) => expect(each("folders", text).at(-1)).toEqual(folders));

  it("has the files of a patch that it is given", () => {
    const patch = "*** Begin Patch\n*** Delete File: a\n*** End Patch";
    const files = [{ action: "delete", path: "a", to: null }];
    expect(each("patch", `apply_patch <<'END'\n${patch}\nEND`)).toEqual([files]);
    expect(each("patch", ["apply_patch", patch])).toEqual([files]);
  });

  it.each([
    ["a $B", '"$B" is known only at run time'],
    ["a ~/b", '"~/b" is known only at run time'],
    ["a {b,c}", '"{b,c}" is known only at run time'],
    ["a 'b", "the command does not parse"],
    ["a (b", "the command does not parse"],
    ["a <<END\nb", "a here-document does not end"],
    ["a\rb", "the command has a control character"],
    ["a* b", "a glob decides which program runs"],
    ["a | sh", "sh reads its script from its input"],
    ["env --split-string=a", "env has an option that is not understood"],
    ["for i in 1 2; do cd a; done", "a loop changes folder"],
    ["a;".repeat(300), "there are over 256 commands"],
    [`${"env ".repeat(20)}a`, "over 8 wrappers"],
    [["a", 1], "neither text nor a list of words"],
    [7, "neither text nor a list of words"],
  ])("marks %j as unknown", (text, why) => expect(parse(text).unknown.join("\n")).toContain(why));

  it("has the documented shape, whatever its text", () => {
    const tokens = [
      ..." \n'\"\\;&|#$(){}<>*[]=`~a",
      "cd ",
      "sh -c ",
      "env ",
      "<<E",
      "\nE\n",
      "if ",
      "then ",
      "fi",
      "[[ ",
    ];
    const scripts = fc.array(fc.constantFrom(...tokens), { maxLength: 30 }).map((parts) => parts.join(""));
    const shape = shapeReader(ParsedShell);
    fc.assert(
      fc.property(scripts, (text) => void expect(shape.issues(parse(text))).toEqual([])),
      { numRuns: 2000, seed: 1 },
    );
  });
});
