// Small parts that every page uses.

import type { ComponentChildren, VNode } from "preact";
import type { Verdict } from "../../../base/verdict.ts";
import type { CallOutcome } from "../../../receipts/outcome.ts";
import { Text } from "./text.tsx";

export function Badge({ of }: { of: CallOutcome | Verdict }): VNode {
  return <span class={`badge ${of.toLowerCase()}`}>{of}</span>;
}

export function Problem({ error }: { error: string | undefined }): VNode | null {
  return error ? (
    <p role="alert" class="problem">
      <Text of={error} />
    </p>
  ) : null;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p class="muted">{children}</p>
    </div>
  );
}

export function Card({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="card">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** Values that are null or empty are left out. */
export function Facts({ of }: { of: Record<string, string | null | undefined> }): VNode {
  const given = Object.entries(of).filter((fact): fact is [string, string] => Boolean(fact[1]));
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            <Text of={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** In the reader's time zone, with ordinary spaces. */
export const momentOf = (time: string): string => MOMENT.format(new Date(time)).replace(/\s/g, " ");
