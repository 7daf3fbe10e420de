// Makes the reply to a chat request, and commits what the request leaves behind.

import { extend, type JsonObject, writeJson } from "../base/json/value.ts";
import type { Contract } from "../contract/contracts.ts";
import { governedCompletion, heldRefusal, refusesWhenHeld } from "../protocols/chat/withhold.ts";
import type { Answer } from "../upstream/answer.ts";
import { adviceOf } from "./advice.ts";
import type { Delivery } from "./commit.ts";
import type { RequestContext } from "./context.ts";
import type { Generated } from "./generate.ts";
import { resumption, type SettleDeps, settle } from "./govern.ts";
import type { Resume } from "./idempotency.ts";
import type { Judged } from "./judging.ts";
import type { Remembered } from "./recall.ts";

export async function replyUngoverned(
  { ledger }: SettleDeps,
  { answer, text, attempt }: Generated,
  { fields, rows, committed }: Remembered,
): Promise<string> {
  const reply = text(extend(fields, { model_resolution: answer.resolution }));
  await ledger.commit({ entries: [], rows: attempt ? [...rows, attempt.row({ reply, releases: false })] : rows });
  committed?.();
  return reply;
}

/** What a reply holds apart from the verdicts. */
interface Rest {
  completion: JsonObject;
  fields: Remembered["fields"];
  model_resolution: Answer["resolution"];
}

function rendererOf(
  { body }: RequestContext,
  contract: Contract,
  { completion, fields, model_resolution }: Rest,
  text: Generated["text"],
): Delivery["render"] {
  return (decided, holds) => {
    const refusal = refusesWhenHeld(contract, body as JsonObject) && heldRefusal(decided, holds);
    if (refusal) return refusal;
    const memory_context = extend(fields.memory_context, { tool_advice: adviceOf(decided, holds) });
    return text(extend(fields, { memory_context, model_resolution }), governedCompletion(completion, decided, holds));
  };
}

export function replyGoverned(
  deps: SettleDeps,
  context: RequestContext,
  { contract, judged }: { contract: Contract; judged: Judged },
  { answer, text, attempt }: Generated,
  { fields, rows, committed }: Remembered,
): Promise<string> {
  const rest: Rest = { completion: answer.completion, fields, model_resolution: answer.resolution };
  const render = rendererOf(context, contract, rest, text);
  return settle(deps, context, judged, { render, rest, attempt, rows, committed });
}

/** A stream leaves no draft, so a resumed reply is one JSON text. */
export function resumeGoverned(deps: SettleDeps, context: RequestContext, contract: Contract): Resume {
  const text: Generated["text"] = (extras, completion) => writeJson(extend(completion ?? {}, extras));
  return resumption(deps, context, contract.governance, (rest) => rendererOf(context, contract, rest as Rest, text));
}
