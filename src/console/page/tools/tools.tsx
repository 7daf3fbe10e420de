// An auditor's inventory of tools.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { writeJson } from "../../../base/json/value.ts";
import { counted } from "../../../base/text.ts";
import { VERDICTS } from "../../../base/verdict.ts";
import type { SeenTool, UnjudgedRequests } from "../../../receipts/inventory/shapes.ts";
import { addressOf } from "../browser.ts";
import { Arguments } from "../parts/arguments.tsx";
import { Card, Empty, Facts, momentOf, Problem } from "../parts/notices.tsx";
import { Text } from "../parts/text.tsx";
import { useReading } from "../reading.ts";
import type { ConsoleSession } from "../session.ts";

function Details({ tool: { name, definition, profiles, callers, last_called_at } }: { tool: SeenTool }): VNode {
  return (
    <div class="tool-details">
      {definition?.description && <Text of={definition.description} lines />}
      {!definition && (
        <p class="muted">Its definition is not known, since no request that was observed has offered it.</p>
      )}
      <Facts
        of={{
          Kind: definition?.kind,
          Server: definition?.mcp_server,
          Profiles: profiles.join(", "),
          "Last call": last_called_at && momentOf(last_called_at),
        }}
      />
      {callers.length > 0 && (
        <table>
          <thead>
            <tr>
              {["Caller", "Calls", ...VERDICTS].map((heading) => (
                <th key={heading}>{heading}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {callers.map((caller) => (
              <tr key={caller.principal}>
                <td>
                  <Text of={caller.principal} />
                </td>
                {(["calls", ...VERDICTS] as const).map((field) => (
                  <td key={field}>{caller[field]}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {callers.length > 0 && (
        <a href={addressOf("receipts", undefined, { tool: name, period: "month" })}>See its receipts</a>
      )}
      {definition?.parameters && <Arguments title="Parameters" text={writeJson(definition.parameters)} />}
    </div>
  );
}

function Tool({ tool }: { tool: SeenTool }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details class="card tool" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <strong>
          <Text of={tool.name} />
        </strong>
        <span class="muted">
          {tool.definition?.kind === "hosted" ? "the provider runs it, unjudged" : counted(tool.calls, "call")}
        </span>
        {VERDICTS.filter((verdict) => tool[verdict] > 0).map((verdict) => (
          <span key={verdict} class={`badge ${verdict.toLowerCase()}`}>
            {tool[verdict]} {verdict}
          </span>
        ))}
      </summary>
      {open && <Details tool={tool} />}
    </details>
  );
}

export function Tools({ session: { client } }: { session: ConsoleSession }): VNode {
  const { value, error } = useReading("tools", {
    async read() {
      const [{ items }, unjudged] = await Promise.all([
        client.list<SeenTool>("/v1/tools"),
        client.get<UnjudgedRequests>("/v1/tools/unjudged"),
      ]);
      return { tools: items.sort((a, b) => b.calls - a.calls), unjudged: unjudged.items };
    },
  });
  return (
    <main class="page">
      <h1>Tools</h1>
      <p class="muted">What agents offer their models, and the calls of the last 30 days.</p>
      <Problem error={error} />
      {value?.unjudged.map(({ profile, code, count, message, seen_at }) => (
        <Card key={`${profile} ${code}`} title={`${counted(count, "request")} could not be judged`}>
          <Facts of={{ Profile: profile, Cause: code, Latest: momentOf(seen_at), Message: message }} />
        </Card>
      ))}
      {value?.tools.length === 0 && <Empty title="No tool has been seen yet">They appear as agents use them.</Empty>}
      {value?.tools.map((tool) => (
        <Tool key={tool.name} tool={tool} />
      ))}
    </main>
  );
}
