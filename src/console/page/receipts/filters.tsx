// The search form. A search is kept in the address, so that it can be shared.

import type { VNode } from "preact";
import { VERDICTS } from "./chart.tsx";
import { PERIODS } from "./periods.ts";

export const DEFAULT_PERIOD = "day";
const NAMES = { tool: "Tool or receipt id", principal: "Requester", policy: "Policy" };

function search(form: HTMLFormElement): void {
  const entries = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
  const query = new URLSearchParams(entries.filter(([, value]) => value));
  const id = /^rcpt_[0-9a-f]+$/.exec(query.get("tool") ?? "");
  location.hash = id ? `#/receipts/${id[0]}` : `#/receipts?${query}`;
}

export function Filters({ query, onSearch }: { query: URLSearchParams; onSearch(): void }): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    search(event.currentTarget as HTMLFormElement);
    onSearch();
  };
  const choice = (name: string, label: string, options: string[][], fallback = ""): VNode => (
    <label class="field">
      {label}
      <select name={name} onChange={({ currentTarget }) => currentTarget.form?.requestSubmit()}>
        {options.map(([value, text]) => (
          <option key={value} value={value} selected={value === (query.get(name) ?? fallback)}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
  const periods = Object.entries(PERIODS).map(([name, { label }]) => [name, label]);
  return (
    <form class="filters" aria-label="Search receipts" onSubmit={submit}>
      {choice("period", "Period", periods, DEFAULT_PERIOD)}
      {choice("verdict", "Verdict", [["", "Any"], ...VERDICTS.map((verdict) => [verdict, verdict])])}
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
