// Gets a bundle's bytes from a file or a URL, unless they are the version already held.

import { readFile, stat } from "node:fs/promises";
import type { Dispatcher } from "undici";
import { messageOf } from "../base/errors.ts";
import { invalidBundle, MAX_BUNDLE_BYTES, tooLarge } from "./archive.ts";

export interface FetchedBundle {
  archive: Buffer;
  /** An ETag, or a file's identity, size and times. */
  version: string | undefined;
}

export interface FetchOptions {
  headers: Record<string, string>;
  /** The version already held. */
  version: string | undefined;
  signal: AbortSignal;
}

const DOWNLOAD_SECONDS = 30;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 5;

export const isUrl = (location: string): boolean => /^https?:\/\//.test(location);

/** A URL's user, password and query may be secrets. */
export function shownLocation(location: string): string {
  return isUrl(location) ? location.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//") : location;
}

async function fromFile(path: string, held: string | undefined): Promise<FetchedBundle | undefined> {
  const file = await stat(path, { bigint: true });
  if (!file.isFile()) throw invalidBundle("it is not a file; make a bundle of a folder with countersign policy build");
  if (file.size > MAX_BUNDLE_BYTES) throw tooLarge();
  const version = [file.ino, file.size, file.mtimeNs, file.ctimeNs].join();
  return version === held ? undefined : { archive: await readFile(path), version };
}

async function fromUrl(
  location: string,
  { headers, version, signal }: FetchOptions,
): Promise<FetchedBundle | undefined> {
  if (!URL.canParse(location)) throw invalidBundle("it is not a valid URL");
  const url = new URL(location);
  if (url.username || url.password) throw invalidBundle("put the URL's credentials in rules.headers");
  const { request } = await import("undici");
  const agent = (await import("../base/http/dispatcher.ts")).outboundAgent();
  const deadline = setTimeout(
    () => agent.destroy(new Error(`the download took over ${DOWNLOAD_SECONDS} seconds`)),
    DOWNLOAD_SECONDS * 1000,
  );
  try {
    let response: Dispatcher.ResponseData;
    for (let target = url, redirects = 0; ; redirects++) {
      // Not the library's redirects, which pass on every header but Authorization.
      const sent = { ...(target.origin === url.origin && headers), ...(version && { "if-none-match": version }) };
      response = await request(target, { dispatcher: agent, headers: sent, signal });
      if (!REDIRECTS.has(response.statusCode) || !response.headers.location || redirects === MAX_REDIRECTS) break;
      await response.body.dump();
      target = new URL(String(response.headers.location), target);
      if (url.protocol === "https:" && target.protocol !== "https:") throw invalidBundle("it redirects to plain HTTP");
    }
    if (response.statusCode !== 200) {
      await response.body.dump();
      if (response.statusCode === 304 && version) return undefined;
      throw invalidBundle(`the server answered ${response.statusCode}`);
    }
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response.body) {
      bytes += chunk.length;
      if (bytes > MAX_BUNDLE_BYTES) throw tooLarge();
      chunks.push(chunk);
    }
    return { archive: Buffer.concat(chunks), version: response.headers.etag?.toString() };
  } finally {
    clearTimeout(deadline);
    await agent.destroy();
  }
}

/** Undefined when nothing has changed. */
export async function fetchBundle(location: string, options: FetchOptions): Promise<FetchedBundle | undefined> {
  try {
    return await (isUrl(location) ? fromUrl(location, options) : fromFile(location, options.version));
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw invalidBundle(code === "ENOENT" ? "there is no such file" : messageOf(cause) || String(code));
  }
}
