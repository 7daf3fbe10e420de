// Gets a bundle's bytes from a file or a URL, unless they are the version already held.

import { readFile, stat } from "node:fs/promises";
import { messageOf } from "../errors.ts";
import { invalidBundle, MAX_BUNDLE_BYTES, tooLarge } from "./archive.ts";

export interface Fetched {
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

const isUrl = (location: string): boolean => /^https?:\/\//.test(location);

/** A URL's user, password and query may be secrets. */
export function shownLocation(location: string): string {
  return isUrl(location) ? location.replace(/[?#].*/s, "").replace(/\/\/[^/]*@/, "//") : location;
}

async function fromFile(path: string, held: string | undefined): Promise<Fetched | undefined> {
  const file = await stat(path, { bigint: true });
  if (!file.isFile()) throw invalidBundle("it is not a file; make a bundle of a folder with countersign policy build");
  if (file.size > MAX_BUNDLE_BYTES) throw tooLarge();
  const version = [file.ino, file.size, file.mtimeNs, file.ctimeNs].join();
  return version === held ? undefined : { archive: await readFile(path), version };
}

async function fromUrl(location: string, { headers, version, signal }: FetchOptions): Promise<Fetched | undefined> {
  if (!URL.canParse(location)) throw invalidBundle("it is not a valid URL");
  const url = new URL(location);
  if (url.username || url.password) throw invalidBundle("put the URL's credentials in rules.headers");
  const { Agent, interceptors, request } = await import("undici");
  const agent = new Agent();
  const deadline = setTimeout(
    () => agent.destroy(new Error(`the download took over ${DOWNLOAD_SECONDS} seconds`)),
    DOWNLOAD_SECONDS * 1000,
  );
  try {
    const redirects = { maxRedirections: 5, stripHeadersOnCrossOriginRedirect: Object.keys(headers) };
    const response = await request(url, {
      dispatcher: agent.compose(interceptors.redirect(redirects)),
      headers: { ...headers, ...(version && { "if-none-match": version }) },
      signal,
    });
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
export async function fetchBundle(location: string, options: FetchOptions): Promise<Fetched | undefined> {
  try {
    return await (isUrl(location) ? fromUrl(location, options) : fromFile(location, options.version));
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw invalidBundle(code === "ENOENT" ? "there is no such file" : messageOf(cause) || String(code));
  }
}
