// The freezes in force. An admin makes and lifts them here.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { pathOf } from "../../api/client.ts";
import type { Freeze } from "../../approvals/freeze.ts";
import { messageOf } from "../../base/errors.ts";
import { hasRole } from "../../identity/caller.ts";
import { Empty, Facts, momentOf, Problem } from "./parts/notices.tsx";
import { useReading } from "./reading.ts";
import type { ConsoleSession } from "./session.ts";

const PATH = "/v1/freezes";
const SCOPES = { principal: "Principal", profile: "Profile", tool: "Tool" };
const POLL_MS = 3000;

/** No event tells of a freeze. */
const polling = {
  listen(refresh: () => void): () => void {
    const timer = setInterval(refresh, POLL_MS);
    return () => clearInterval(timer);
  },
};

export function Freezes({ session: { client, self } }: { session: ConsoleSession }): VNode {
  const [failure, setFailure] = useState<string>();
  const [changes, setChanges] = useState(0);
  const { value: items, error } = useReading<Freeze[]>(`freezes ${changes}`, {
    live: polling,
    read: async () => (await client.list<Freeze>(PATH)).items,
  });
  const change = async (sending: Promise<unknown>): Promise<void> => {
    setFailure(undefined);
    await sending.catch((thrown) => setFailure(messageOf(thrown)));
    setChanges((count) => count + 1);
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const fields = new FormData(form);
    const body = { [String(fields.get("scope"))]: String(fields.get("name")).trim() };
    void change(client.post(PATH, body).then(() => form.reset()));
  };
  const admin = hasRole(self, "admin");
  return (
    <main class="hold">
      <div class="page">
        <h1>Freezes</h1>
        <p class="muted">
          A freeze blocks every call that it covers. Holds that it blocks stay blocked once it is lifted.
        </p>
        {admin && (
          <form class="filters" aria-label="Make a freeze" onSubmit={submit}>
            <label class="field">
              Scope
              <select name="scope">
                {Object.entries(SCOPES).map(([scope, label]) => (
                  <option key={scope} value={scope}>
                    {label}
                  </option>
                ))}
              </select>
            </label>
            <label class="field">
              Name
              <input name="name" required autocomplete="off" />
            </label>
            <button type="submit">Freeze</button>
          </form>
        )}
        <Problem error={failure ?? error} />
        {items?.length === 0 && <Empty title="Nothing is frozen" />}
        {items?.map(({ id, scope, name, by, created_at }) => (
          <section key={id} class="card standing">
            <Facts of={{ [SCOPES[scope]]: name, "Frozen by": by, Since: momentOf(created_at) }} />
            {admin && (
              <button type="button" onClick={() => change(client.send("DELETE", pathOf("freezes", id)))}>
                Unfreeze
              </button>
            )}
          </section>
        ))}
      </div>
    </main>
  );
}
