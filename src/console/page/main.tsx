// The console's entry.

import { render } from "preact";
import { Shell } from "./shell.tsx";
import { SignedIn } from "./sign-in.tsx";

render(
  <SignedIn>{(session, signOut) => <Shell session={session} signOut={signOut} />}</SignedIn>,
  document.getElementById("app") as HTMLElement,
);
