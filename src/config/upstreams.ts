import { type Static, Type } from "@sinclair/typebox";
import { Closed, MapOf } from "../json/shape.ts";

export const Upstreams = MapOf(Closed({ url: Type.String(), key: Type.Optional(Type.String()) }), { default: {} });
export type Upstreams = Static<typeof Upstreams>;

export const Models = MapOf(Closed({}), { default: {} });
export type Models = Static<typeof Models>;
