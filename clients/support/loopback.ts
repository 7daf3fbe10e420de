// Keeps the SDKs, which run in the tests' own process, from reaching anything but the gateway.

import { afterAll, afterEach, beforeEach, expect, vi } from "vitest";

/** Each test starts with none of the SDKs' variables, and fails if it asks for another address. */
export function useOnly(gateway: { url: string }): void {
  const strays = [];
  const realFetch = fetch;
  vi.stubGlobal("fetch", (target, options) => {
    const url = new URL(target.url ?? target);
    if (url.origin === gateway.url) return realFetch(target, options);
    strays.push(url.href);
    return Promise.reject(new Error(`Not the gateway: ${url}`));
  });
  beforeEach(() => {
    for (const name of Object.keys(process.env)) {
      if (/^(OPENAI|ANTHROPIC|LANGSMITH|LANGCHAIN)_/.test(name)) vi.stubEnv(name, undefined);
    }
  });
  afterEach(() => expect(strays.splice(0)).toEqual([]));
  afterAll(() => void vi.unstubAllGlobals().unstubAllEnvs());
}
