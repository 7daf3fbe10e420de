// `countersign policy eval`

import { CountersignError } from "../../base/errors.ts";
import { readJson } from "../../base/json/read.ts";
import { writeJson } from "../../base/json/value.ts";
import { describeReason } from "../../base/verdict.ts";
import { describeUsage } from "../../console/wording.ts";
import { openCandidate } from "../../workbench/build.ts";
import { type CaseInput, readCaseInput } from "../../workbench/test/cases.ts";
import { LocalJudge } from "../../workbench/test/judge.ts";
import { toolsFor } from "../../workbench/tools.ts";
import { howToMend } from "../../workbench/warnings.ts";
import { fields, printJson } from "../output.ts";

interface Options {
  case?: string;
  user?: string;
  tools?: string;
  json?: boolean;
}

function trialOf(name: string | undefined, text: string | undefined, options: Options): CaseInput {
  const stated = options.case === undefined ? {} : readCaseInput(options.case);
  const call = name === undefined ? stated.call : { name, arguments: text };
  if (!call)
    throw new CountersignError("invalid_setting", "Name a tool and its arguments, or give --case FILE with a call.");
  const said = options.user === undefined ? [] : [{ role: "user", content: options.user }];
  return { time: new Date().toISOString(), ...stated, call, messages: [...(stated.messages ?? []), ...said] };
}

export async function evaluate(
  path: string,
  name: string | undefined,
  text: string | undefined,
  options: Options,
): Promise<void> {
  const trial = trialOf(name, text, options);
  const { bundle, dir } = await openCandidate(path, options.tools);
  const judge = await LocalJudge.open(bundle, toolsFor(dir, options.tools));
  const { verdict, reasons, ruling, terms, budgets, input: inputText } = await judge.judge(trial);
  const input = inputText === null ? null : (readJson(inputText).value as object);
  if (options.json) return printJson({ verdict, reasons, approval: terms, budgets, input });

  const parts = Object.entries(input ?? {}).map(([key, value]) => [`input.${key}`, writeJson(value)]);
  const approval = verdict === "ASK" ? terms.map(writeJson) : [];
  console.log(
    fields({
      verdict,
      reasons: reasons.map(describeReason),
      approval,
      budgets: budgets?.map(describeUsage),
      fix: howToMend(ruling.errors),
    }),
  );
  console.log(`\n${input ? fields(Object.fromEntries(parts)) : "No rule ran, since the arguments did not parse."}`);
}
