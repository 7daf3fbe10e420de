import { expect, test } from "vitest";
import { committedBundles, isStale } from "../../scripts/committed-bundles.ts";

test.each(committedBundles())("the committed $name bundle was built from today's sources", (bundle) => {
  expect(isStale(bundle), "run: npm run bundles").toBe(false);
});
