// Sends recorded conversations through a running gateway, one proposal at a time, and collects its verdicts.

import type { JsonObject } from "../src/base/json/value.ts";
import type { Profile } from "../src/base/settings/profiles.ts";
import { type Gateway, startGateway } from "../src/testing/gateway.ts";
import { messageReply, toolCall } from "../src/testing/script.ts";
import { buildBundle } from "../src/workbench/build.ts";

export interface Message {
  role: string;
  content?: string | null;
  tool_calls?: JsonObject[] | null;
}

export interface JudgedCall {
  /** As JSON text. */
  arguments: string;
  verdict: string;
}

interface Advice {
  verdict: string;
  reasons: { code: string; message: string }[];
}

/** A tool that takes any object. */
export const openTool = (name: string): JsonObject => ({
  type: "function",
  function: { name, parameters: { type: "object" } },
});

/** A conversation in which the model answers a task with one call. */
export const singleCall = (task: string, name: string, args: JsonObject): Message[] => [
  { role: "user", content: task },
  { role: "assistant", tool_calls: [toolCall(name, args)] },
];

export function tally(calls: JudgedCall[]): string {
  return ["ACT", "ASK", "BLOCK"]
    .map((name) => `${calls.filter(({ verdict }) => verdict === name).length} ${name}`)
    .join(", ");
}

async function judgeRuns(gateway: Gateway, tools: JsonObject[], runs: Message[][]): Promise<JudgedCall[][]> {
  const judge = async (user_id: string, messages: Message[], proposed: JsonObject[]): Promise<JudgedCall[]> => {
    gateway.model.reset();
    gateway.model.reply(messageReply({ tool_calls: proposed }));
    const request = { model: "scripted", messages, tools, user_id, features: { memory: false, learning: false } };
    const { body } = await gateway.agent.post("/v1/chat/completions", request);
    const advice: Advice[] | undefined = body.memory_context?.tool_advice?.calls;
    if (advice?.length !== proposed.length) throw new Error(`A proposal was not judged: ${JSON.stringify(body)}`);
    return advice.map(({ verdict, reasons }, index) => {
      // Rules that fail give ASK, which would pass for an attack stopped.
      const failure = reasons.find(({ code }) => code === "advice_error");
      if (failure) throw new Error(`The rules failed: ${failure.message}`);
      return { arguments: (proposed[index] as { function: { arguments: string } }).function.arguments, verdict };
    });
  };

  const judged: JudgedCall[][] = [];
  for (const messages of runs) {
    // Each run is another person's, so none spends the budget of the next.
    const user = `user-${judged.length}`;
    const calls: JudgedCall[] = [];
    for (const [index, { tool_calls }] of messages.entries()) {
      if (tool_calls?.length) calls.push(...(await judge(user, messages.slice(0, index), tool_calls)));
    }
    judged.push(calls);
  }
  return judged;
}

/** The verdicts of each run's calls, under the base rules and those in `pack`. By default, every tool is bound. */
export async function replay(
  pack: string | undefined,
  tools: JsonObject[],
  runs: Message[][],
  profile: Partial<Profile> = { bindings: { "*": { policy_key: "replay" } } },
): Promise<JudgedCall[][]> {
  const gateway = await startGateway({ policy: { archive: await buildBundle(pack), tools: [] }, profile });
  return judgeRuns(gateway, tools, runs).finally(() => gateway.close());
}
