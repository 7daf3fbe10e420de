// Keys and collections.

import { Type } from "@sinclair/typebox";
import { Closed } from "../../base/json/shape.ts";
import { ROLES } from "../../identity/caller.ts";
import { Collection, CollectionRequest, type Collections } from "../../identity/collections.ts";
import { Key, KeyQuery, KeyRequest, type Keys, NewKey } from "../../identity/keys.ts";
import { type EraseDeps, eraseCollection } from "../../pipeline/erase.ts";
import { PageOf, PageQuery } from "../../store/page.ts";
import { type Route, route } from "../route.ts";

const Self = Type.Pick(Key, ["id", "tenant", "principal", "roles", "groups", "profile"]);

export function keyRoutes({ keys }: { keys: Keys }): Route[] {
  const roles = ["admin"] as const;
  return [
    route({
      method: "POST",
      path: "/v1/keys",
      summary: "Make a key",
      roles,
      body: KeyRequest,
      status: 201,
      answers: NewKey,
      handle: ({ caller, body }) => keys.create(caller, body),
    }),
    route({
      method: "GET",
      path: "/v1/keys",
      summary: "List keys",
      roles,
      query: KeyQuery,
      answers: PageOf(Key),
      handle: ({ caller, query }) => keys.list(caller, query),
    }),
    route({
      method: "GET",
      path: "/v1/keys/self",
      summary: "Read the calling key",
      roles: ROLES,
      answers: Self,
      handle: ({ caller: { key_id, key_hash, root, via, ...self } }) => ({ id: key_id, ...self }),
    }),
    route({
      method: "DELETE",
      path: "/v1/keys/:id",
      summary: "Revoke a key",
      roles,
      answers: Key,
      handle: ({ caller, id }) => keys.revoke(caller, id),
    }),
  ];
}

export function collectionRoutes(deps: EraseDeps & { collections: Collections }): Route[] {
  const { collections } = deps;
  const readers = { roles: ["admin", "agent", "reporter"], optionalKey: true } as const;
  return [
    route({
      method: "POST",
      path: "/v1/collections",
      summary: "Make a collection",
      roles: ["admin"],
      body: CollectionRequest,
      status: 201,
      answers: Collection,
      handle: ({ caller, body }) => collections.create(caller.tenant, body.name),
    }),
    route({
      method: "GET",
      path: "/v1/collections",
      summary: "List collections",
      ...readers,
      query: PageQuery,
      answers: PageOf(Collection),
      handle: ({ caller, query }) => collections.list(caller.tenant, query),
    }),
    route({
      method: "GET",
      path: "/v1/collections/:id",
      summary: "Read a collection",
      ...readers,
      answers: Collection,
      handle: ({ caller, id }) => collections.get(caller.tenant, id),
    }),
    route({
      method: "DELETE",
      path: "/v1/collections/:id",
      summary: "Delete a collection with its memories, policy records and outcomes",
      roles: ["admin"],
      answers: Closed({}),
      handle: async ({ caller: { tenant }, id }) => {
        await eraseCollection(deps, tenant, id);
        return {};
      },
    }),
  ];
}
