// `countersign policy build`

import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { CountersignError, messageOf } from "../../errors.ts";
import { loadBundle } from "../../policy/bundle.ts";
import { buildBundle } from "../../workbench/build.ts";

/** In one step, so that a gateway that watches the file never reads half of it. */
async function replaceFile(path: string, content: Uint8Array): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(partial, content);
    await rename(partial, path);
  } catch (cause) {
    await rm(partial, { force: true }).catch(() => {});
    throw new CountersignError("invalid_setting", `Cannot write ${path}: ${messageOf(cause)}`);
  }
}

export async function build(dir: string, options: { out: string; signingKey?: string }): Promise<void> {
  const archive = await buildBundle(dir, options);
  const { digest, facts } = loadBundle(archive);
  await replaceFile(options.out, archive);
  console.log(`Built ${options.out}${options.signingKey ? ", signed" : ""}`);
  console.log(`  digest  ${digest}`);
  console.log(`  facts   ${[...facts].join(", ") || "none"}`);
}
