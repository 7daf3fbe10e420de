// Desktop notifications of new holds. They name the tool alone, since a locked screen may show them.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { pathOf } from "../../api/client.ts";
import type { Hold, HoldProgress } from "../../approvals/view.ts";
import { shortened, visible } from "../../base/text.ts";
import type { Page } from "../../store/page.ts";
import { useReading } from "./reading.ts";
import type { ConsoleSession } from "./session.ts";

const ITEM = "countersign.notify";
const LATEST = 20;

function notify({ id, name }: Hold, count: number): void {
  const title = count === 1 ? "A call needs your vote" : "Several calls need your vote";
  // Every open tab notifies, and the tag makes them one.
  const notification = new Notification(title, { body: visible(shortened(name, 100)), tag: id, icon: "icon.svg" });
  notification.onclick = () => {
    location.hash = `#/holds/${id}`;
    window.focus();
    notification.close();
  };
}

function Watch({ session: { client, live } }: { session: ConsoleSession }): null {
  useReading<string[]>("", {
    live,
    async read(earlier) {
      const { items } = await client.get<Page<HoldProgress>>("/v1/approvals/progress", { mine: true, limit: LATEST });
      const ids = items.map(({ id }) => id);
      // As holds are decided, older ones come into a full page.
      const oldest = earlier?.[LATEST - 1] ?? "";
      const arrived = earlier ? ids.filter((id) => id > oldest && !earlier.includes(id)) : [];
      const first = arrived.at(-1);
      if (first && !document.hasFocus()) notify(await client.get(pathOf("approvals", first)), arrived.length);
      return ids;
    },
  });
  return null;
}

export function Notifications({ session }: { session: ConsoleSession }): VNode | null {
  const [permission, setPermission] = useState(globalThis.Notification?.permission);
  const [wanted, setWanted] = useState(localStorage.getItem(ITEM) !== null);
  if (!permission) return null;
  const isOn = wanted && permission === "granted";
  const toggle = async (): Promise<void> => {
    if (isOn) localStorage.removeItem(ITEM);
    else localStorage.setItem(ITEM, "on");
    setWanted(!isOn);
    setPermission(await Notification.requestPermission());
  };
  return (
    <button type="button" class="quiet wide" aria-pressed={isOn} onClick={toggle}>
      {wanted && permission === "denied" ? "The browser blocks notifications" : "Notify me"}
      {isOn && <Watch session={session} />}
    </button>
  );
}
