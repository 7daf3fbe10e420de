// The approvals that cover later calls, each with a way to end it.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { pathOf } from "../../../api/client.ts";
import type { StandingApproval } from "../../../approvals/standing.ts";
import { messageOf } from "../../../base/errors.ts";
import { hasRole } from "../../../identity/caller.ts";
import { reuseKeys, timeLeft } from "../../wording.ts";
import { addressOf } from "../browser.ts";
import { useNow } from "../clock.ts";
import { Empty, Facts, Problem } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";

/** In the address, in the place of a hold's id. */
export const STANDING = "standing";

export function StandingPage({ session, query }: { session: ConsoleSession; query: URLSearchParams }): VNode {
  const { client, live, self } = session;
  const [failure, setFailure] = useState<string>();
  const { value, error } = useReading<StandingApproval[]>(STANDING, {
    live,
    read: async () => (await client.list<StandingApproval>("/v1/standing-approvals")).items,
  });
  const now = useNow();
  const items = value?.filter(({ expires_at }) => Date.parse(expires_at) > now);
  const revoke = async (id: string): Promise<void> => {
    setFailure(undefined);
    await client.send("DELETE", pathOf("standing-approvals", id)).catch((thrown) => setFailure(messageOf(thrown)));
    live.announce(id);
  };
  return (
    <article class="hold" aria-label="Standing approvals">
      <div class="page">
        <a class="back narrow" href={addressOf("holds", undefined, query)}>
          ← Queue
        </a>
        <h1>Standing approvals</h1>
        <Problem error={failure ?? error} />
        {items?.length === 0 && <Empty title="No approval covers later calls" />}
        {items?.map((standing) => (
          <section key={standing.id} class="card standing">
            <a href={addressOf("holds", standing.id, query)}>
              <Text of={standing.name} max={200} />
            </a>
            <Facts
              of={{
                Key: reuseKeys(standing),
                Requester: standing.principal,
                "End user": standing.user_id,
                Session: standing.session_id,
                Approvers: standing.approvers.join(", "),
                "Time left": timeLeft(standing, now),
              }}
            />
            {hasRole(self, "approver", "admin") && (
              <button type="button" onClick={() => revoke(standing.id)}>
                Revoke
              </button>
            )}
          </section>
        ))}
      </div>
    </article>
  );
}
