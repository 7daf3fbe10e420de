// `countersign approvals standing` and `revoke`

import { pathOf } from "../../api/client.ts";
import type { StandingApproval } from "../../approvals/standing.ts";
import { reuseKeys, timeLeft } from "../../console/wording.ts";
import { preview, printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

export async function list(options: RemoteOptions & { principal?: string }): Promise<void> {
  const client = await connect(options);
  const page = await client.list<StandingApproval>("/v1/standing-approvals", { principal: options.principal });
  if (options.json) return printJson(page);
  if (page.items.length === 0) return console.log("No standing approvals.");
  console.log(
    table(page.items, {
      id: (standing) => standing.id,
      tool: (standing) => preview(standing.name),
      for: (standing) => preview(reuseKeys(standing)),
      requester: (standing) => standing.principal,
      session: (standing) => standing.session_id,
      left: (standing) => timeLeft(standing, Date.now()),
      approvers: (standing) => standing.approvers.join(", "),
    }),
  );
}

export async function revoke(id: string, options: RemoteOptions): Promise<void> {
  const client = await connect(options);
  const revoked = await client.send<StandingApproval>("DELETE", pathOf("standing-approvals", id));
  if (options.json) printJson(revoked);
  else console.log("The standing approval is revoked. Later calls need votes of their own.");
}
