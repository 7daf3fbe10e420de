// Signing in and out: shows the form, the wait for a gateway that does not answer, or the signed-in page.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { isPassing } from "../../api/client.ts";
import { messageOf } from "../../base/errors.ts";
import { sleep } from "./live.ts";
import { Problem } from "./parts/notices.tsx";
import {
  beginSingleSignOn,
  type ConsoleSession,
  finishSingleSignOn,
  followOtherTabs,
  forgetKey,
  hasSingleSignOn,
  resumeSession,
  signInWithKey,
  signOutEverywhere,
} from "./session.ts";

const RETRY_MS = 1000;

type Screen =
  | { name: "blank" }
  | { name: "waiting"; title: string; error: string }
  | { name: "form"; notice: string }
  | { name: "console"; session: ConsoleSession };

function Panel(props: { title: string; onSubmit?(event: Event): void; children: ComponentChildren }): VNode {
  return (
    <main class="sign-in">
      <form class="card" onSubmit={props.onSubmit}>
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>{props.title}</h1>
        {props.children}
      </form>
    </main>
  );
}

function Form(props: { notice: string; singleSignOn: boolean; onSession(session: ConsoleSession): void }): VNode {
  const { notice, singleSignOn, onSession } = props;
  const [error, setError] = useState(notice);
  const [field, button] = [useRef<HTMLInputElement>(null), useRef<HTMLButtonElement>(null)];
  useEffect(() => (button.current ?? field.current)?.focus(), []);
  const show = (thrown: unknown): void => setError(messageOf(thrown));

  const submit = (event: Event): void => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    signInWithKey(String(form.get("key")).trim(), form.has("remember")).then(onSession, show);
  };

  return (
    <Panel title="Sign in to Countersign" onSubmit={submit}>
      <p class="muted">Review held tool calls and receipts.</p>
      <Problem error={error} />
      {singleSignOn && (
        <button ref={button} type="button" class="primary" onClick={() => beginSingleSignOn().catch(show)}>
          Use single sign-on
        </button>
      )}
      <label class="field">
        {singleSignOn ? "Or use a key" : "Key"}
        <input ref={field} name="key" type="password" autocomplete="current-password" placeholder="cs_…" required />
      </label>
      <label class="check">
        <input name="remember" type="checkbox" /> Stay signed in on this device
      </label>
      <button type="submit" class={singleSignOn ? undefined : "primary"}>
        Sign in
      </button>
      <p class="muted small">
        An admin makes keys with <code>countersign keys create</code>.
      </p>
    </Panel>
  );
}

/** `signOut` is given a reason when the gateway has refused the session, and none when the person asks. */
type Page = (session: ConsoleSession, signOut: (why?: string) => void) => VNode;

export function SignedIn({ children }: { children: Page }): VNode | null {
  const [screen, setScreen] = useState<Screen>({ name: "blank" });
  const [singleSignOn, setSingleSignOn] = useState(false);

  /** A gateway that does not answer says nothing of who is signed in. */
  async function untilAnswered<T>(title: string, work: () => Promise<T>): Promise<T> {
    for (; ; await sleep(RETRY_MS)) {
      try {
        return await work();
      } catch (thrown) {
        if (!isPassing(thrown)) throw thrown;
        setScreen({ name: "waiting", title, error: messageOf(thrown) });
      }
    }
  }

  const enter = (session: ConsoleSession | undefined): void =>
    setScreen(session ? { name: "console", session } : { name: "form", notice: "" });

  const refused = (why: unknown): void => {
    forgetKey();
    setScreen({ name: "form", notice: messageOf(why) });
  };

  const resume = async (): Promise<ConsoleSession | undefined> => {
    const title = "The gateway is not answering";
    const offered = await untilAnswered(title, hasSingleSignOn);
    setSingleSignOn(offered);
    const failure = offered && (await finishSingleSignOn().catch((thrown: Error) => thrown));
    const session = await untilAnswered(title, () => resumeSession(offered));
    // The Back button can bring an old answer to someone who is signed in.
    if (failure && !session) throw failure;
    return session;
  };

  const signOut = (why?: string): void => {
    setScreen({ name: "blank" });
    if (why) refused(why);
    else
      untilAnswered("Not signed out yet", () => signOutEverywhere(singleSignOn)).then(() => enter(undefined), refused);
  };

  useEffect(() => {
    followOtherTabs();
    resume().then(enter, refused);
  }, []);

  if (screen.name === "console") return children(screen.session, signOut);
  if (screen.name === "form") return <Form notice={screen.notice} singleSignOn={singleSignOn} onSession={enter} />;
  if (screen.name === "blank") return null;
  return (
    <Panel title={screen.title}>
      <Problem error={screen.error} />
      <p class="muted">Keep this tab open. It tries again by itself.</p>
    </Panel>
  );
}
