// The console's session cookie. A browser sends a cookie by itself, so it counts only in the console's own requests.

import { parse, serialize } from "cookie";
import type { FastifyRequest } from "fastify";
import { CountersignError } from "../base/errors.ts";

function cookieOf(publicUrl: string): { name: string; path: string; secure: boolean } {
  const { protocol, pathname: path } = new URL(publicUrl);
  const secure = protocol === "https:";
  // With this prefix, no other host of the same domain can set it.
  return { name: `${secure && path === "/" ? "__Host-" : ""}countersign_session`, path, secure };
}

/** A value for `Set-Cookie`. With no session, it removes the cookie. */
export function sessionCookie(publicUrl: string, key = "", seconds = 0): string {
  const { name, ...place } = cookieOf(publicUrl);
  return serialize(name, key, { ...place, httpOnly: true, sameSite: "strict", maxAge: Math.ceil(seconds) });
}

/** A browser leaves `Origin` out of a GET to the page's own origin, and of one that a link or an image makes. */
export function requireOwnOrigin(publicUrl: string, { method, headers }: FastifyRequest): void {
  const { origin, "sec-fetch-site": site = "none" } = headers;
  const isOwnRead = method === "GET" && (site === "same-origin" || site === "none");
  if (origin === undefined ? isOwnRead : origin === new URL(publicUrl).origin) return;
  throw new CountersignError(
    "forbidden",
    `Single sign-on works only in the console at ${publicUrl}/console/ (public_url).`,
  );
}

/** The session as a value of `Authorization`. */
export function cookieAuthorization(publicUrl: string, request: FastifyRequest): string | undefined {
  const key = parse(request.headers.cookie ?? "")[cookieOf(publicUrl).name];
  if (!key) return undefined;
  requireOwnOrigin(publicUrl, request);
  return `Bearer ${key}`;
}
