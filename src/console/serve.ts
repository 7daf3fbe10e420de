// Serves the console's files, which `npm run build` bundles from page/.

import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";
import { CountersignError } from "../base/errors.ts";
import { packagePath } from "../base/package.ts";

const FILES = {
  "index.html": "text/html; charset=utf-8",
  "main.js": "text/javascript; charset=utf-8",
  "style.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "x-frame-options": "DENY",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-cache",
};

function notBuilt(cause: unknown): never {
  throw new CountersignError("not_found", "The console is not built. Run `npm run build`.", { cause });
}

export function serveConsole(server: FastifyInstance): void {
  for (const [name, type] of Object.entries(FILES)) {
    const isPage = name === "index.html";
    server.get(isPage ? "/console" : `/console/${name}`, async (request, reply) => {
      // Every address is relative, so that a proxy can serve the gateway under a path.
      if (isPage && !request.url.split("?")[0]?.endsWith("/")) return reply.redirect("console/");
      const bytes = await readFile(packagePath(`dist/console/page/${name}`)).catch(notBuilt);
      return reply.headers(HEADERS).type(type).send(bytes);
    });
  }
}
