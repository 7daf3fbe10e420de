// The bundles that are built ahead and ship in the package, so that running needs no `opa`.

import { packagePath } from "../base/package.ts";

/** The base rules alone. */
export const DEFAULT_BUNDLE = packagePath("policies/bundles/default.tar.gz");

/** The support desk of `countersign demo`. */
export const DEMO_BUNDLE = packagePath("policies/bundles/demo.tar.gz");

/** Gives `countersign conform` every verdict, and a budget. */
export const CONFORM_BUNDLE = packagePath("policies/bundles/conform.tar.gz");
