// What an approval can say besides yes: other arguments, or that it covers later calls. The ballot casts it.

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Hold } from "../../../approvals/view.ts";
import type { VoteRequest } from "../../../approvals/vote.ts";
import { reuseOffer } from "../../wording.ts";
import { addressOf } from "../browser.ts";
import { Arguments } from "../parts/arguments.tsx";
import { Card, momentOf } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";
import { STANDING } from "./standing.tsx";

export type VoteOptions = Pick<VoteRequest, "arguments" | "reuse">;

export const approveLabel = (options: VoteOptions): string =>
  options.arguments !== undefined ? "Approve edit" : options.reuse ? "Approve & reuse" : "Approve";

interface Props {
  hold: Hold;
  options: VoteOptions;
  choose(options: VoteOptions): void;
}

function Editor({ hold, options, choose }: Props): VNode {
  const field = useRef<HTMLTextAreaElement>(null);
  useEffect(() => field.current?.focus(), []);
  const text = options.arguments ?? "";
  return (
    <Card title="Your edit">
      <textarea
        ref={field}
        class="editor"
        aria-label="Edited arguments"
        dir="ltr"
        spellcheck={false}
        autocapitalize="none"
        autocorrect="off"
        value={text}
        onInput={({ currentTarget }) => choose({ arguments: currentTarget.value })}
        onKeyDown={({ key, currentTarget }) => key === "Escape" && currentTarget.blur()}
      />
      <p class="muted small">The rules judge it as a new call. Earlier votes do not carry over.</p>
      <button type="button" onClick={() => choose({})}>
        {text === hold.arguments ? "Close" : "Discard edit"}
      </button>
    </Card>
  );
}

export function Options({ hold, options, choose }: Props): VNode | null {
  const offer = reuseOffer(hold);
  if (hold.vote_refusal) return null;
  if (options.arguments !== undefined) return <Editor hold={hold} options={options} choose={choose} />;
  if (!hold.editable && !offer) return null;
  return (
    <div class="options">
      {hold.editable && (
        <button type="button" onClick={() => choose({ arguments: hold.arguments })}>
          Edit arguments
        </button>
      )}
      {offer && (
        <label>
          <input
            type="checkbox"
            checked={options.reuse === true}
            onChange={({ currentTarget }) => choose({ reuse: currentTarget.checked })}
          />
          <Text of={`Also approve ${offer}`} />
        </label>
      )}
    </div>
  );
}

/** The other holds that bear on this one. */
export function Related({ hold, query }: { hold: Hold; query: URLSearchParams }): VNode {
  const { superseded_by, edit, reuse_of, standing_until } = hold;
  const isUncounted =
    hold.status === "pending" && hold.votes.length === 0 && hold.budgets.some((each) => each.exceeded);
  const uncounted = isUncounted ? " It passes a budget, so the edit does not count as a vote." : "";
  const line = (words: string, id: string, link: string): VNode => (
    <p class="related">
      <Text of={words} /> <a href={addressOf("holds", id, query)}>{link}</a>
    </p>
  );
  return (
    <>
      {superseded_by && line("This call will not run, since an approver edited it.", superseded_by, "Open the edit")}
      {edit && line(`${edit.by} edited this call.${uncounted}`, edit.of, "Open the earlier hold")}
      {reuse_of && line("A standing approval covers this call, in the place of votes.", reuse_of, "Open that approval")}
      {standing_until &&
        line(`This approval covers later calls until ${momentOf(standing_until)}.`, STANDING, "See or revoke it")}
    </>
  );
}

export const Proposed = ({ hold: { edit } }: { hold: Hold }): VNode | null =>
  edit && <Arguments title="What the model proposed" text={edit.proposed} />;
