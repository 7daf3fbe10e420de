// Holds in a list. A row keeps its height, whatever its state.

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Hold } from "../../../approvals/view.ts";
import { counted, shortened } from "../../../base/text.ts";
import { samePerson } from "../../../identity/caller.ts";
import { shownStatus, timeLeft, votesNeeded } from "../../wording.ts";
import { addressOf } from "../browser.ts";
import { useNow } from "../clock.ts";
import { Preview } from "../parts/arguments.tsx";
import { Badge } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";

const SOON_MS = 5 * 60_000;

export function TimeLeft({ hold }: { hold: Hold }): VNode {
  const now = useNow();
  const soon = Date.parse(hold.expires_at) - now < SOON_MS;
  return <span class={soon ? "clock soon" : "clock"}>{timeLeft(hold, now)} left</span>;
}

export const hasVoted = ({ votes }: Hold, reader: string): boolean =>
  votes.some(({ principal, revoked }) => samePerson(principal, reader) && !revoked);

interface Listing {
  selected: string | undefined;
  reader: string;
  /** The queue's part of the address. */
  query: URLSearchParams;
}

function Row({ hold, selected, reader, query }: Listing & { hold: Hold }): VNode {
  const link = useRef<HTMLAnchorElement>(null);
  const isOpen = hold.id === selected;
  const pending = shownStatus(hold) === "pending";
  useEffect(() => {
    if (isOpen) link.current?.scrollIntoView({ block: "nearest" });
  }, [isOpen]);
  return (
    <a
      ref={link}
      class={pending && !hasVoted(hold, reader) ? "row" : "row settled"}
      href={addressOf("holds", hold.id, query)}
      aria-current={isOpen}
    >
      <strong>
        <Text of={shortened(hold.name, 200)} />
      </strong>
      {pending ? <TimeLeft hold={hold} /> : <Badge of={hold.status} />}
      <span class="preview">
        <Preview text={hold.arguments} />
      </span>
      <span class="muted small">
        <Text of={hold.principal} />
        {pending && ` · ${hasVoted(hold, reader) ? "you approved, " : ""}needs ${counted(votesNeeded(hold), "vote")}`}
      </span>
      {hold.caller_waiting && <span class="waiting small">waiting</span>}
    </a>
  );
}

/** The calls that the model made together. */
export function Choice({ calls, ...listing }: Listing & { calls: Hold[] }): VNode {
  return (
    <li class={calls.length > 1 ? "choice several" : "choice"}>
      {calls.map((hold) => (
        <Row key={hold.id} hold={hold} {...listing} />
      ))}
    </li>
  );
}
