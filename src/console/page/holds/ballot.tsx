// The comment and the two buttons. They stay where they are whatever happens to the hold.

import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isPassing, pathOf } from "../../../api/client.ts";
import type { Hold } from "../../../approvals/view.ts";
import type { VoteRequest } from "../../../approvals/vote.ts";
import { messageOf } from "../../../base/errors.ts";
import { useShortcuts } from "../browser.ts";
import { Text } from "../parts/text.tsx";
import type { ConsoleSession } from "../session.ts";
import { approveLabel, type VoteOptions } from "./options.tsx";
import { hasVoted } from "./row.tsx";
import { useVoteKeys, type VoteChoice } from "./vote-keys.ts";

/** So that the second half of a double tap on the queue cannot land on a button. */
const ARMING_MS = 500;

const TOO_SOON = "That vote came too soon, and was ignored. Read the call, then vote again.";
const NOT_CAST = "The gateway answers again, but your vote was not cast. Vote again.";
const STRAY = "Typing casts no vote. Press c to comment, or Esc and then a or d, and Enter, to vote.";

interface Props {
  session: ConsoleSession;
  id: string;
  /** Undefined while it loads, when a comment can already be begun. */
  hold: Hold | undefined;
  options: VoteOptions;
  /** Given the hold that was voted on, which after an edit is a new one. */
  onVoted(hold: Hold): void;
}

export function Ballot({ session: { client, live, drafts, self }, id, hold, options, onVoted }: Props): VNode {
  const [comment, setComment] = useState(drafts.get(id) ?? "");
  const [ready, setReady] = useState(false);
  const [failure, setFailure] = useState<{ error: unknown; decision: VoteChoice; hold: Hold }>();
  const [ignored, setIgnored] = useState("");
  const sent = useRef<VoteChoice | undefined>(undefined);
  const field = useRef<HTMLTextAreaElement>(null);
  const buttons = { approve: useRef<HTMLButtonElement>(null), deny: useRef<HTMLButtonElement>(null) };

  // A new round changes the page under the reader, so the buttons wait again.
  useLayoutEffect(() => {
    setReady(false);
    const timer = hold && setTimeout(() => setReady(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, [hold?.round]);
  useShortcuts({ c: () => field.current?.focus() });
  useVoteKeys({
    choose: (decision) => buttons[decision].current?.focus(),
    typed(event, isStray) {
      const focused = Object.values(buttons).find(({ current }) => current === document.activeElement)?.current;
      if (focused || isStray) setIgnored(STRAY);
      if (!focused) return;
      // Otherwise a space would press the button, and so would the Enter that ends the sentence.
      event.preventDefault();
      focused.blur();
    },
  });

  const write = (text: string): void => {
    setComment(text);
    setIgnored("");
    if (text) drafts.set(id, text);
    else drafts.delete(id);
  };
  const voted = hold !== undefined && hasVoted(hold, self.principal);
  const repeats = voted && options.arguments === undefined && !options.reuse;
  const isOpenTo = (decision: VoteChoice): boolean => !hold?.vote_refusal && !(repeats && decision === "approve");

  const cast = async (decision: VoteChoice): Promise<void> => {
    if (!isOpenTo(decision)) return;
    if (!ready || !hold) {
      // The second half of a double click loses nothing.
      if (decision !== sent.current) setIgnored(TOO_SOON);
      return;
    }
    setReady(false);
    setFailure(undefined);
    setIgnored("");
    sent.current = decision;
    const { call_digest, round } = hold;
    const request: VoteRequest = { decision, call_digest, round, comment: comment.trim() || undefined };
    try {
      const body = { ...request, ...(decision === "approve" && options) };
      onVoted(await client.post<Hold>(`${pathOf("approvals", id)}/votes`, body));
      setComment("");
      drafts.delete(id);
    } catch (thrown) {
      sent.current = undefined;
      setFailure({ error: thrown, decision, hold });
    }
    live.announce(id);
    setTimeout(() => setReady(true), ARMING_MS);
  };

  // A vote whose answer was lost may have been cast, which the next reading of the hold shows.
  const failed = failure && isOpenTo(failure.decision) ? failure : undefined;
  const recovered = failed && isPassing(failed.error) && failed.hold !== hold;
  const problem = (!hold?.vote_refusal && ignored) || (failed && (recovered ? NOT_CAST : messageOf(failed.error)));
  const hint = voted
    ? "You approved this call. You can still deny it."
    : "If you deny, the model is told your comment.";
  return (
    <footer class="ballot">
      <p role="status" class={problem ? "small failed" : "small muted"}>
        <Text of={problem || (hold?.vote_refusal ?? hint)} />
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
          aria-disabled={!ready || !isOpenTo(decision)}
          onClick={() => cast(decision)}
        >
          {decision === "approve" ? approveLabel(options) : "Deny"}
        </button>
      ))}
    </footer>
  );
}
