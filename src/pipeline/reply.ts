// Makes the reply to a chat request, and commits what the request leaves behind.

import type { Contract } from "../contract/contracts.ts";
import { extend, type JsonObject } from "../json/value.ts";
import { adviceOf, type Holds } from "./advice.ts";
import type { Delivery } from "./commit.ts";
import type { Exchange } from "./exchange.ts";
import type { Generated } from "./generate.ts";
import type { Judged } from "./judging.ts";
import type { Remembered } from "./recall.ts";
import { type SettleParts, settle } from "./settle.ts";
import { governedCompletion, heldRefusal, refusesWhenHeld } from "./withhold.ts";

export async function replyUngoverned(
  { ledger }: SettleParts,
  { answer, text, attempt }: Generated,
  { fields, rows, committed }: Remembered,
): Promise<string> {
  const reply = text(extend(fields, { model_resolution: answer.resolution }));
  await ledger.commit({ entries: [], rows: attempt ? [...rows, attempt.row({ reply, releases: false })] : rows });
  committed?.();
  return reply;
}

export function replyGoverned(
  parts: SettleParts,
  exchange: Exchange,
  { contract, judged }: { contract: Contract; judged: Judged },
  { answer, text, attempt }: Generated,
  { fields, rows, committed }: Remembered,
): Promise<string> {
  const render: Delivery["render"] = (holds: Holds) => {
    const refusal = refusesWhenHeld(contract, exchange.body as JsonObject) && heldRefusal(judged, holds);
    if (refusal) return refusal;
    const memory_context = extend(fields.memory_context, { tool_advice: adviceOf(judged, holds) });
    const extras = extend(fields, { memory_context, model_resolution: answer.resolution });
    return text(extras, governedCompletion(answer.completion, judged, holds));
  };
  return settle(parts, exchange, judged, { render, attempt, rows, committed });
}
