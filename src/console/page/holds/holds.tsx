// The queue beside the open hold. A phone shows one of them.

import type { VNode } from "preact";
import type { PageAddress } from "../browser.ts";
import { Empty } from "../parts/notices.tsx";
import type { ConsoleSession } from "../session.ts";
import { HoldPage } from "./hold.tsx";
import { Queue } from "./queue.tsx";
import { STANDING, StandingPage } from "./standing.tsx";
import { SHORTCUTS } from "./vote-keys.ts";

export function Holds({ session, id, query }: { session: ConsoleSession } & Omit<PageAddress, "section">): VNode {
  return (
    <main class={id ? "holds open" : "holds"}>
      {!id && <h1 class="spoken">Approvals</h1>}
      <Queue session={session} selected={id} query={query} />
      {id === STANDING ? (
        <StandingPage session={session} query={query} />
      ) : id ? (
        <HoldPage key={id} session={session} id={id} query={query} />
      ) : (
        <div class="hold">
          <Empty title="Choose a call to review">
            {Object.entries(SHORTCUTS).map(([key, action]) => (
              <span key={key} class="shortcut">
                <kbd>{key}</kbd> {action}
              </span>
            ))}
          </Empty>
        </div>
      )}
    </main>
  );
}
