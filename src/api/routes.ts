// Every route of the API.

import type { GroupedRoute } from "./route.ts";
import { approvalRoutes } from "./routes/approvals.ts";
import { chatRoutes } from "./routes/chat.ts";
import { collectionRoutes, keyRoutes } from "./routes/identity.ts";
import { learningRoutes } from "./routes/learning.ts";
import { memoryRoutes } from "./routes/memory.ts";
import { chatMemoryRoutes } from "./routes/memory-chat.ts";
import { metricRoutes } from "./routes/metrics.ts";
import { withDocument } from "./routes/openapi.ts";
import { receiptRoutes } from "./routes/receipts.ts";
import { ruleRoutes } from "./routes/rules.ts";
import { statusRoutes } from "./routes/status.ts";
import { subscribeRoutes } from "./routes/subscribe.ts";

const GROUPS = {
  Chat: chatRoutes,
  Approvals: approvalRoutes,
  Receipts: receiptRoutes,
  "Policy records": learningRoutes,
  Memories: memoryRoutes,
  "Chat memory": chatMemoryRoutes,
  Subscribe: subscribeRoutes,
  Keys: keyRoutes,
  Collections: collectionRoutes,
  Rules: ruleRoutes,
  Status: statusRoutes,
  Metrics: metricRoutes,
};

type Group = (typeof GROUPS)[keyof typeof GROUPS];

/** All that any group of routes needs. */
export type RouteParts = [Group] extends [(parts: infer Parts) => unknown] ? Parts : never;

export function routesOf(parts: RouteParts): GroupedRoute[] {
  return withDocument(
    Object.entries(GROUPS).flatMap(([group, routes]) => routes(parts).map((route) => ({ ...route, group }))),
  );
}
