import { type Route, route } from "../route.ts";
import type { ScrapeDeps } from "../scrape.ts";

export function metricRoutes(deps: ScrapeDeps): Route[] {
  return [
    route({
      method: "GET",
      path: "/metrics",
      summary: "Prometheus metrics: of the whole replica for the default tenant, and of its own calls for any other",
      roles: ["auditor"],
      media: { type: "text/plain" },
      handle: async ({ caller, reply }) => {
        const { scrape } = await import("../scrape.ts");
        const text = await scrape(deps, caller.tenant);
        reply.type(deps.meters.registry.contentType).send(text);
      },
    }),
  ];
}
