import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { packagePath } from "../../../src/base/package.ts";

test("a time with no offset is in UTC, whatever the machine's zone", () => {
  const texts = ["2030-01-07T12:00:00", "2030-01-07 12:00", "2030-01-07t12:00:00.000", "2030-01-07T13:00:00+01:00"];
  const script = `import { instantOf } from "${pathToFileURL(packagePath("dist/base/json/instant.js"))}";
    console.log(JSON.stringify(process.argv.slice(1).map(instantOf)));`;
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script, ...texts], {
    env: { TZ: "Asia/Tokyo" },
  });
  expect(JSON.parse(output)).toEqual(texts.map(() => "2030-01-07T12:00:00.000Z"));
});
