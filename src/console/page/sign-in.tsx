// Asks for a key.

import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { Problem } from "./parts/notices.tsx";
import { type ConsoleSession, openSession, storeKey } from "./session.ts";

export function SignIn({ notice, onSession }: { notice: string; onSession(session: ConsoleSession): void }): VNode {
  const [error, setError] = useState(notice);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);

  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const key = String(form.get("key")).trim();
    try {
      const session = await openSession(key);
      storeKey(key, form.has("remember"));
      onSession(session);
    } catch (thrown) {
      setError(messageOf(thrown));
    }
  };

  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Sign in to Countersign</h1>
        <p class="muted">Review held tool calls and receipts.</p>
        <label class="field">
          Key
          <input ref={field} name="key" type="password" autocomplete="current-password" placeholder="cs_…" required />
        </label>
        <label class="check">
          <input name="remember" type="checkbox" /> Stay signed in on this device
        </label>
        <Problem error={error} />
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="muted small">
          An admin makes keys with <code>countersign keys create</code>.
        </p>
      </form>
    </main>
  );
}
