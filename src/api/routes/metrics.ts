import { type Route, route } from "../route.ts";
import type { ScrapeParts } from "../scrape.ts";

export function metricRoutes(parts: ScrapeParts): Route[] {
  return [
    route({
      method: "GET",
      path: "/metrics",
      summary: "Prometheus metrics: of the whole replica for the default tenant, and of its own calls for any other",
      roles: ["auditor"],
      media: { type: "text/plain" },
      handle: async ({ caller, reply }) => {
        const { scrape } = await import("../scrape.ts");
        const text = await scrape(parts, caller.tenant);
        reply.type(parts.meters.registry.contentType).send(text);
      },
    }),
  ];
}
