// Checks a request's calls against their budgets, and charges those that leave.

import type { Counters } from "../judge/budgets/store.ts";
import { checkTogether } from "../judge/budgets/usage.ts";
import { type Disposition, dispositionsOf, isBlocked } from "../judge/disposition.ts";
import type { Judgement } from "../judge/judgement.ts";
import type { Judged, JudgedGroup } from "./judging.ts";

export const judgementsOf = ({ groups }: Judged): Judgement[] =>
  groups.flatMap(({ calls }) => calls.map(({ judgement }) => judgement));

export const hasCharges = ({ groups }: Judged): boolean =>
  groups.some(({ calls }) => calls.some(({ judgement }) => judgement.charges));

/** The request with the verdicts and dispositions that its budgets give. */
export function chargeBudgets(judged: Judged, counters: Counters): Judged {
  const { tenant } = judged.evaluation.caller;
  const { mode } = judged.governance;
  const charged = (group: JudgedGroup): JudgedGroup => {
    const judgements = checkTogether(
      group.calls.map(({ judgement }) => judgement),
      counters.reader(tenant),
      (call) => mode === "annotate" || !isBlocked(call),
    );
    const dispositions = dispositionsOf(mode, judgements);
    const calls = group.calls.map(({ proposal }, at) => ({
      proposal,
      judgement: judgements[at] as Judgement,
      disposition: dispositions[at] as Disposition,
    }));
    for (const { judgement, disposition } of calls) {
      if (disposition === "leaves" && mode !== "observe") counters.charge(tenant, judgement.charges);
    }
    return { ...group, calls };
  };
  return { ...judged, groups: judged.groups.map(charged) };
}
