// The signed-in page: the top bar, and the section that the address names.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { hasRole } from "../../identity/caller.ts";
import { useRoute } from "./browser.ts";
import { Freezes } from "./freezes.tsx";
import { Holds } from "./holds/holds.tsx";
import { Notifications } from "./notifications.tsx";
import { Text } from "./parts/text.tsx";
import { ReceiptPage } from "./receipts/receipt.tsx";
import { Search } from "./receipts/search.tsx";
import { Timeline } from "./receipts/timeline.tsx";
import type { ConsoleSession } from "./session.ts";
import { Tools } from "./tools/tools.tsx";

export function Shell({ session, signOut }: { session: ConsoleSession; signOut(why?: string): void }): VNode {
  const { self, live } = session;
  const { section, id, query } = useRoute();
  const [connected, setConnected] = useState<boolean>();

  useEffect(() => {
    const end = new AbortController();
    live.follow(end.signal, setConnected).catch((error: unknown) => signOut(messageOf(error)));
    return () => end.abort();
  }, [live]);

  const audits = hasRole(self, "auditor");
  const inTools = section === "tools" && audits;
  const inFreezes = section === "freezes";
  const inReceipts =
    section === ""
      ? !hasRole(self, "approver")
      : section === "receipts"
        ? audits || id
        : section === "session" && audits;
  return (
    <div class="shell">
      <header class="top">
        <span class="brand">
          <img src="icon.svg" alt="" width="26" height="26" />
          <span class="wide">Countersign</span>
        </span>
        <nav aria-label="Sections">
          <a href="#/holds" aria-current={inReceipts || inTools || inFreezes ? undefined : "page"}>
            Approvals
          </a>
          {audits && (
            <a href="#/receipts" aria-current={inReceipts ? "page" : undefined}>
              Receipts
            </a>
          )}
          {audits && (
            <a href="#/tools" aria-current={inTools ? "page" : undefined}>
              Tools
            </a>
          )}
          <a href="#/freezes" aria-current={inFreezes ? "page" : undefined}>
            Freezes
          </a>
        </nav>
        <span role="status" class={connected ? "connection on" : "connection"}>
          <span>{connected ? "Live" : connected === false ? "Reconnecting" : "Connecting"}</span>
        </span>
        {hasRole(self, "approver") && <Notifications session={session} />}
        <span class="who wide">
          <Text of={self.principal} />
          <span class="muted">
            <Text of={[self.tenant, ...self.groups].join(" · ")} />
          </span>
        </span>
        <button type="button" class="quiet" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      {inFreezes ? (
        <Freezes session={session} />
      ) : inTools ? (
        <Tools session={session} />
      ) : !inReceipts ? (
        <Holds session={session} id={id} query={query} />
      ) : section === "session" ? (
        <Timeline session={session} query={query} />
      ) : id ? (
        <ReceiptPage session={session} id={id} />
      ) : (
        <Search session={session} query={query} />
      )}
    </div>
  );
}
