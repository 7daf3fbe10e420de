// The console's entry: the sign-in page, or the signed-in one.

import { render, type VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../base/errors.ts";
import { type ConsoleSession, forgetKey, openSession, storedKey } from "./session.ts";
import { Shell } from "./shell.tsx";
import { SignIn } from "./sign-in.tsx";

function App(): VNode | null {
  const [session, setSession] = useState<ConsoleSession>();
  const [notice, setNotice] = useState("");
  const [resuming, setResuming] = useState(true);

  useEffect(() => {
    const key = storedKey();
    const resumed = key ? openSession(key).then(setSession) : Promise.resolve();
    resumed.catch((error: unknown) => setNotice(messageOf(error))).finally(() => setResuming(false));
  }, []);

  const signOut = (why = ""): void => {
    forgetKey();
    setNotice(why);
    setSession(undefined);
  };

  if (session) return <Shell session={session} signOut={signOut} />;
  return resuming ? null : <SignIn notice={notice} onSession={setSession} />;
}

render(<App />, document.getElementById("app") as HTMLElement);
