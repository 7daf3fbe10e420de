// `countersign/testing`

export { type Hints, valuesOf } from "./arbitraries/values.ts";
export { type Answered, Client, type SendOptions } from "./client.ts";
export { type Gateway, type GatewayOptions, startGateway } from "./gateway.ts";
export * from "./model.ts";
