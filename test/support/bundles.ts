// Bundles built ahead from test/fixtures/rules/NAME/. After changing one of those, run `npm run bundles`.

export { fixtureBundle } from "../../scripts/committed-bundles.ts";
