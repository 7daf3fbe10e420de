// The end of the conversation that led to a held call.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { HoldContext } from "../../../approvals/context.ts";
import { counted } from "../../../base/text.ts";
import { Card } from "../parts/notices.tsx";
import { Excerpt, Text } from "../parts/text.tsx";

type Message = HoldContext["messages"][number];

const AT_FIRST = 6;
const SPEAKERS: Record<Message["author"], string> = {
  user: "User",
  system: "System prompt",
  assistant: "Model",
  call: "Call",
  tool: "Tool result",
  memory: "Memory",
  summary: "Summary",
};

export function Conversation({ context: { messages, earlier_messages, gap } }: { context: HoldContext }): VNode {
  const [first, setFirst] = useState(Math.max(0, messages.length - AT_FIRST));
  return (
    <Card title="Conversation">
      {gap && <p class="muted small">The gateway did not see all of it: {gap}.</p>}
      {first > 0 ? (
        <button type="button" class="quiet between" onClick={() => setFirst(0)}>
          Show {counted(first, "earlier message")}
        </button>
      ) : (
        earlier_messages > 0 && <p class="muted small">{counted(earlier_messages, "earlier message")} left out.</p>
      )}
      <ol class="messages">
        {messages.slice(first).map(({ author, tool, text }, at) => (
          <li key={first + at} class={`by-${author}`}>
            <strong class="small">
              <Text of={tool ? `${SPEAKERS[author]}: ${tool}` : SPEAKERS[author]} />
            </strong>
            <Excerpt of={text} />
          </li>
        ))}
      </ol>
    </Card>
  );
}
