// `countersign policy build`

import { visible } from "../../base/text.ts";
import { loadBundle } from "../../policy/bundle.ts";
import { type BuildOptions, buildBundle } from "../../workbench/build.ts";
import { replaceFile } from "../replace.ts";

export async function build(dir: string, options: BuildOptions & { out: string }): Promise<void> {
  const archive = await buildBundle(dir, { ...options, warn: (line) => console.error(visible(`warning: ${line}`)) });
  const { digest, facts, parsers } = loadBundle(archive);
  await replaceFile(options.out, [archive]);
  console.log(`Built ${options.out}${options.signingKey ? ", signed" : ""}`);
  console.log(`  digest  ${digest}`);
  console.log(`  facts   ${[...facts].join(", ") || "none"}`);
  if (Object.keys(parsers).length > 0) console.log(`  parses  ${Object.keys(parsers).join(", ")}`);
}
