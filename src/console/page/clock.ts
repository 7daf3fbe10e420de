// The time by the gateway's clocks, since a device's own may be wrong by any amount.

import { useEffect, useState } from "preact/hooks";
import type { GatewayClient } from "../../api/client.ts";
import type { Clocks } from "../../api/routes/status.ts";

/** How far the database's clock, by which holds expire, is ahead of this device's. */
let ahead = 0;

export async function readClocks(client: GatewayClient): Promise<Clocks> {
  const clocks = await client.get<Clocks>("/v1/clock");
  ahead = Date.parse(clocks.database) - Date.now();
  return clocks;
}

export function useNow(): number {
  const [, redraw] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => redraw((count) => count + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now() + ahead;
}
