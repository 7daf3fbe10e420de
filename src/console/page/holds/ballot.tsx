// The comment and the two buttons. They stay where they are whatever happens to the hold.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Hold } from "../../../approvals/view.ts";
import type { VoteRequest } from "../../../approvals/vote.ts";
import { messageOf } from "../../../errors.ts";
import { pathOf } from "../../../http/client.ts";
import { useShortcuts } from "../browser.ts";
import { Text } from "../parts/text.tsx";
import type { Session } from "../session.ts";
import { hasVoted } from "./row.tsx";

/** So that the second half of a double tap on the queue cannot land on a button. */
const ARMING_MS = 500;

export function Ballot({ session: { client, live, drafts, self }, hold }: { session: Session; hold: Hold }): VNode {
  const [comment, setComment] = useState(drafts.get(hold.id) ?? "");
  const [ready, setReady] = useState(false);
  const [error, setError] = useState("");
  const field = useRef<HTMLTextAreaElement>(null);
  const buttons = { approve: useRef<HTMLButtonElement>(null), deny: useRef<HTMLButtonElement>(null) };

  useEffect(() => {
    const timer = setTimeout(() => setReady(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  // A letter only moves the focus, so that no stray key casts a vote.
  useShortcuts({
    c: () => field.current?.focus(),
    a: () => buttons.approve.current?.focus(),
    d: () => buttons.deny.current?.focus(),
  });

  const write = (text: string): void => {
    setComment(text);
    if (text) drafts.set(hold.id, text);
    else drafts.delete(hold.id);
  };
  const voted = hasVoted(hold, self.principal);
  const allows = (decision: VoteRequest["decision"]): boolean =>
    ready && hold.vote_refusal === null && !(voted && decision === "approve");

  const cast = async (decision: VoteRequest["decision"]): Promise<void> => {
    if (!allows(decision)) return;
    setReady(false);
    setError("");
    const request: VoteRequest = { decision, call_digest: hold.call_digest, comment: comment.trim() || undefined };
    try {
      await client.post(`${pathOf("approvals", hold.id)}/votes`, request);
      write("");
    } catch (thrown) {
      setError(messageOf(thrown));
    }
    live.announce(hold.id);
    setTimeout(() => setReady(true), ARMING_MS);
  };

  const hint = voted
    ? "You approved this call. You can still deny it."
    : "If you deny, the model is told your comment.";
  return (
    <footer class="ballot">
      <p role="status" class={error ? "small failed" : "small muted"}>
        <Text of={error || (hold.vote_refusal ?? hint)} />
      </p>
      <textarea
        ref={field}
        aria-label="Comment"
        placeholder="Comment (optional)"
        rows={1}
        maxLength={2000}
        value={comment}
        onInput={({ currentTarget }) => write(currentTarget.value)}
        onKeyDown={({ key, currentTarget }) => key === "Escape" && currentTarget.blur()}
      />
      {(["deny", "approve"] as const).map((decision) => (
        <button
          key={decision}
          ref={buttons[decision]}
          type="button"
          class={decision}
          aria-disabled={!allows(decision)}
          onClick={() => cast(decision)}
        >
          {decision === "approve" ? "Approve" : "Deny"}
        </button>
      ))}
    </footer>
  );
}
