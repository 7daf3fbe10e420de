// The search form. A search is kept in the address, so that it can be shared.

import type { VNode } from "preact";
import { VERDICTS } from "../../../base/verdict.ts";
import { addressOf } from "../browser.ts";
import { localTime, PERIODS, type Period } from "./periods.ts";
import { OUTCOMES } from "./story.tsx";

const NAMES = {
  tool: "Tool or receipt id",
  session_id: "Session",
  user_id: "End user",
  principal: "Requester",
  policy: "Policy",
};
const ENDS = { from: "From", to: "To" } as const;

/** The parameters of the address that the gateway is given as they are. Any other is ignored. */
export const FILTERS = ["verdict", "outcome", ...Object.keys(NAMES)];

export function Filters({ query, period }: { query: URLSearchParams; period: Period | undefined }): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    const entries = [...new FormData(event.currentTarget as HTMLFormElement)];
    const search = Object.fromEntries(entries.map(([name, value]) => [name, String(value).trim()]));
    for (const end of ["from", "to"] as const) {
      const time = Date.parse(search[end] ?? "");
      // Read again, a time in the hour that the clocks repeat would move.
      const kept = period && time === Date.parse(localTime(period[end])) ? period[end] : time;
      search[end] = search.period || Number.isNaN(kept) ? "" : new Date(kept).toISOString();
    }
    const id = /^rcpt_[0-9a-f]+$/.exec(search.tool ?? "")?.[0];
    location.hash = addressOf("receipts", id, id ? {} : search);
  };
  const choice = (name: string, label: string, options: string[][]): VNode => (
    <label class="field">
      {label}
      <select name={name} onChange={({ currentTarget }) => currentTarget.form?.requestSubmit()}>
        {options.map(([value, text]) => (
          <option key={value} value={value} selected={value === (query.get(name) ?? "")}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
  const anyOf = (values: readonly string[]): string[][] => [["", "Any"], ...values.map((value) => [value, value])];
  const leavePreset = ({ currentTarget }: Event): void => {
    ((currentTarget as HTMLInputElement).form?.elements.namedItem("period") as HTMLSelectElement).value = "";
  };
  return (
    <form class="filters" aria-label="Search receipts" onSubmit={submit}>
      {choice("period", "Period", [["", "Custom"], ...[...PERIODS].map(([name, { label }]) => [name, label])])}
      {(["from", "to"] as const).map((end) => (
        <label key={end} class="field end">
          {ENDS[end]}
          <input
            key={period?.[end]}
            name={end}
            type="datetime-local"
            step={1}
            defaultValue={period ? localTime(period[end]) : ""}
            onInput={leavePreset}
          />
        </label>
      ))}
      {choice("verdict", "Verdict", anyOf(VERDICTS))}
      {choice("outcome", "Outcome", anyOf(Object.keys(OUTCOMES)))}
      {Object.entries(NAMES).map(([name, label]) => (
        <label key={name} class="field">
          {label}
          <input
            key={query.get(name)}
            name={name}
            defaultValue={query.get(name) ?? ""}
            placeholder="Any"
            autocapitalize="none"
          />
        </label>
      ))}
      <button type="submit" class="primary">
        Search
      </button>
    </form>
  );
}
