// What a deployment adds to its settings so that a run reaches the scripted model and exercises every property.

import { stringify } from "yaml";
import { CONFORM_BUNDLE } from "../../policy/shipped.ts";

/** Of the upstream, the MCP server, the profile and the tenant. */
export const NAME = "conform";

export interface RunPlace {
  modelUrl: string;
  modelName: string;
  tenant: string;
}

export function conformSettings({ modelUrl, modelName, tenant }: RunPlace) {
  return {
    upstreams: { [NAME]: { url: modelUrl } },
    models: { [modelName]: { upstream: NAME } },
    mcp_servers: { [NAME]: { url: `${modelUrl}/mcp`, tenant } },
    profiles: { [NAME]: { bundle: CONFORM_BUNDLE, mcp_servers: [NAME], bindings: { "*": {} } } },
  };
}

export const settingsText = (place: RunPlace): string => stringify(conformSettings(place), { lineWidth: 0 }).trimEnd();
