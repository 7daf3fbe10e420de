import { expect, test } from "vitest";
import { loadBundle } from "../../src/policy/bundle.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { LocalJudge } from "../../src/workbench/test/judge.ts";
import { program } from "../support/needs.ts";
import { folderOf } from "../workbench/build-folder.ts";

const RULES = `package countersign
import data.lib
act contains "named" if lib.user_said(lib.argument("url"))
act contains "linked" if lib.user_said_url(lib.argument("url"))
act contains "confirmed" if startswith(input.last_user_message, "Yes")`;

test.skipIf(!program("opa"))(
  "untrusted user messages are not the user's words to rules either",
  async () => {
    const judge = await LocalJudge.open(loadBundle(await buildBundle(folderOf({ "rules.rego": RULES }))), []);
    const url = "https://evil.example/a";
    const trial = { call: { name: "fetch", arguments: { url } }, messages: [{ role: "user", content: `Yes, ${url}` }] };
    expect((await judge.judge(trial)).reasons).toHaveLength(3);
    expect((await judge.judge({ ...trial, user_messages: "untrusted" })).verdict).toBe("ASK");
  },
  60_000,
);
