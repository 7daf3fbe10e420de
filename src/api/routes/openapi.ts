// The API's description of itself.

import { AnyObject } from "../../base/json/shape.ts";
import type { GroupedRoute } from "../route.ts";

export function withDocument(others: GroupedRoute[]): GroupedRoute[] {
  let document: Promise<unknown> | undefined;
  const routes: GroupedRoute[] = [
    ...others,
    {
      group: "Status",
      method: "GET",
      path: "/openapi.json",
      summary: "The OpenAPI 3.1 description of every route",
      roles: "open",
      answers: AnyObject({ description: "An OpenAPI document." }),
      handle: () => (document ??= import("../openapi/document.ts").then(({ documentOf }) => documentOf(routes))),
    },
  ];
  return routes;
}
