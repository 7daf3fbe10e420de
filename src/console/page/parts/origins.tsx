// Where a value came from, with the passage.

import type { VNode } from "preact";
import type { HoldContext, Mention } from "../../../approvals/context.ts";
import { Text } from "./text.tsx";

export type ValueOrigin = HoldContext["origins"][number];

const AUTHORS: Record<Mention["author"], string> = {
  user: "the user",
  system: "the system prompt",
  tool: "a tool's result",
  memory: "a memory",
  summary: "a summary",
  assistant: "the model",
  call: "an earlier call",
};

function authorOf({ author, tool, trusted }: Mention): string {
  if (tool) return `the ${trusted ? "trusted " : ""}result of ${tool}`;
  return author === "user" && !trusted ? "an untrusted user message" : AUTHORS[author];
}

/** Nobody who is trusted wrote it, so whoever controls that text chose it. */
export const isUnasked = ({ sources }: ValueOrigin): boolean =>
  sources.length > 0 && !sources.some(({ trusted }) => trusted);

function Passage({ source, named }: { source: Mention; named: boolean }): VNode | null {
  const { passage } = source;
  return (
    passage && (
      <blockquote>
        {named && (
          <span class="muted">
            <Text of={`In ${authorOf(source)}: `} />
          </span>
        )}
        <Text of={passage.before} lines />
        <b class="match">
          <Text of={passage.match} lines />
        </b>
        <Text of={passage.after} lines />
      </blockquote>
    )
  );
}

/** `part` is how to show a value that is only part of an argument. */
export function OriginNote({ origin, part }: { origin: ValueOrigin; part?: string }): VNode {
  const { sources } = origin;
  const unasked = isUnasked(origin);
  const authors = sources.map(authorOf).join(" and ");
  const from = sources.length === 0 ? "Not in the conversation" : `${unasked ? "Only from" : "From"} ${authors}`;
  const label = (
    <>
      <Text of={part ? `${from}: ` : from} />
      {part && (
        <code>
          <Text of={part} max={200} />
        </code>
      )}
    </>
  );
  if (sources.length === 0) return <p class="origin muted">{label}</p>;
  return (
    <details class={unasked ? "origin unasked" : "origin asked"} open={unasked}>
      <summary>{label}</summary>
      {sources.map((source) => (
        <Passage key={source.author} source={source} named={sources.length > 1} />
      ))}
    </details>
  );
}
